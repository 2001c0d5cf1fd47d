"""A site made after a real one, from the snapshot.json that an audit wrote."""

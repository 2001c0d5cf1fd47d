"""What a later release has lost or changed of an earlier one's data. It may only add keys."""


def differences(then, now, path=""):
    if isinstance(then, dict) and isinstance(now, dict):
        lost = [f"{path}.{key} is gone" for key in then if key not in now]
        return lost + [each for key in then if key in now for each in differences(then[key], now[key], f"{path}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [
            each for at, pair in enumerate(zip(then, now, strict=True)) for each in differences(*pair, f"{path}[{at}]")
        ]
    return [] if then == now else [f"{path} was {then!r}, and is {now!r}"]

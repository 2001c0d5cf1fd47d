---
# conftest.py adds `nova_python`.
hosts:
  ctl1:
    controller: true
  gpu1:
    cards:
      - {model: titan-x, address: ["0000:04:00.0", "0000:05:00.0"]}
      - {model: t4, address: ["0000:3b:00.0", "0000:3c:00.0"]}
      - {model: a100, address: ["0000:41:00.0", "0000:42:00.0"]}
      - {model: l40s, address: "0000:81:00.0"}
      - {model: mi300x, address: "0000:c1:00.0"}
  # It has one mdev type, which before Nova 29 would spread to both cards.
  gpu2:
    cards:
      - {model: v100, address: ["0000:06:00.0", "0000:07:00.0"]}

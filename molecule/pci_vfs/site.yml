---
hosts:
  ctl1:
    controller: true
  ada1:
    cards:
      - model: rtx6000-ada
        address: ["1a:00.0", "1b:00.0", "3d:00.0", "3e:00.0", "88:00.0", "89:00.0", "b1:00.0", "b2:00.0",
                  "d5:00.0", "d6:00.0"]
  plain1:
    cards:
      - {model: mi300x, address: "0000:41:00.0"}
      - {model: flex170, address: "0000:81:00.0"}

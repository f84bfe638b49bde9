defaults:
  - config
  - override data: demo

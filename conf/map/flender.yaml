defaults:
  - websky

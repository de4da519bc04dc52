version: v2
breaking:
  use: [FILE]
  ignore: [tallix/v1/peers.proto]

# A trial cluster. One volume holds every key, so it is private from nobody.
#
#   docker compose -f deploy/compose.yaml up --detach
#   docker compose -f deploy/compose.yaml run --rm client
name: tallix-trial

x-member: &member
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  volumes:
    - cluster:/var/lib/tallix
    - ../examples/digits:/digits:ro
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-party: &party
  <<: *member
  depends_on:
    init:
      condition: service_completed_successfully
  restart: unless-stopped
  stop_grace_period: 35s

services:
  init:
    <<: *member
    entrypoint: [sh, -ec]
    command:
      - |
        test -d trial && exit
        tallix cluster init trial --port 7400
        sed -i -E 's/^address = ".*:740(.)"/address = "party\1:740\1"/; s/"127.0.0.1:/"0.0.0.0:/' trial/*.toml
  party0:
    <<: *party
    command: party --config trial/party0.toml
  party1:
    <<: *party
    command: party --config trial/party1.toml
  party2:
    <<: *party
    command: party --config trial/party2.toml
  client:
    <<: *member
    profiles: [client]
    depends_on: [party0, party1, party2]
    command: >
      run /digits/classify.mlir --input /digits/weights.npz --input images=/digits/images.csv --cluster trial/user.toml

volumes:
  cluster:

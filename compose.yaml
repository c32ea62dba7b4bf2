# As in: docker compose run --rm sim run reduction. See docs/installing.md.
name: warpwise

x-course: &course
  build: .
  volumes:
    - .:/work
    - home:/home/learner # the compiled lessons

services:
  sim: *course

  nvidia:
    <<: *course
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  # The lesson hip runs on the card, and the others on the simulator.
  amd:
    <<: *course
    build:
      context: .
      args:
        BASE: rocm/dev-ubuntu-24.04:6.4.1
    devices: [/dev/kfd, /dev/dri]
    # The number of the host's group that owns /dev/kfd.
    group_add: ["${RENDER_GROUP:-video}"]

volumes:
  home:

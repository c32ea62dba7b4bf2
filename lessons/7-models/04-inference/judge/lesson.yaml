summary: Serve a queue of clients in batches, on a card that has room for only some of them
difficulty: intermediate
minutes: 25
simulator_only: true
settings:
  clients: {min: 1, max: 1024}
budget:
  copies: 6
  pageable_bytes: 0
  launch_calls: 3
  pinning_calls: 2
hints:
  - The kernel already takes a batch. Gather up to ROOM rows into one buffer from cudaMallocHost, and send that.
  - The last batch is short. Copy and launch for the rows that it has, and give out only their scores.
  - The scores must come back into pinned memory too. Wait for them before you read them, or fill the buffer again.

summary: Mend a program that hands one value from each card to the next
difficulty: advanced
minutes: 25
simulated_cards: 4
settings:
  n: {min: 1, max: 2^20}
budget:
  waits: 0
  copies: 0
hints:
  - Mend one finding at a time. Which card is current when the second loop launches?
  - Without peer access a kernel cannot read another card. Copy the one value into the spare cell, with cudaMemcpyPeerAsync.
  - That copy must wait for the left rank's kernel. Record its event in the first loop, and use cudaStreamWaitEvent in the second.

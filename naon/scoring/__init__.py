"""Private. A document's sentences and score matrices → its score, in NumPy only.

The model is blind to the order of its input, and was only ever asked about prose. So `cues`
describes each sentence where it stands, `judges` weighs those cues a window at a time, and
`verdict` weighs the windows. `naon.training.judging` fits them.
"""

# The four methods of the ASLVN paper (section 3.3), which grows its data 1.2 times.
growth: 1.2
one_step: true
steps: [cutout, cutmix, mosaic, replicate]

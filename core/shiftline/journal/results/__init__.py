"""The results of the stages, each in a module that is named like its stage in `pipeline/stages/`.

They are here because the inbox, the rules and the merge read them, and must not import the agents to do so. A result
that no other code reads is defined in its stage's own file. See `ResultCopy` in `evidence.py`.
"""

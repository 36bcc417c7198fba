"""A ticket's way from an idea to a merge request.

The engine gives `runner.py` a `Job`, and `advance.py` runs the stages in `stages/` in their order. The other modules
here support the stages. Once the request is approved, `requests/types/merge.py` hands the change to `merging/`.
"""

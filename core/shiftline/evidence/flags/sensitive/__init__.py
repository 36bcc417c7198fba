"""The flag `sensitive`: a change to who may do what, to a security setting, to money or to personal data."""

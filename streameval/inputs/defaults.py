"""Defaults that the library and the command's help share. It imports neither NumPy nor pyarrow."""


class Default(int):
    """Can be told from the same number when that is given on purpose."""


BUCKET_BUDGET = Default(2**23)

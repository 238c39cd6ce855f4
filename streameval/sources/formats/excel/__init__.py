"""Workbooks: .xlsx, .xls and .ods. Start at `reader`."""

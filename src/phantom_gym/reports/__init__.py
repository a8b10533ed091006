"""What people read of a run: the HTML report, tables, exports, GIFs and plots."""

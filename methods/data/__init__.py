"""Images, pools and batches."""

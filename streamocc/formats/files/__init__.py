"""CSV, JSON and Parquet files as people save them, to columns under the settings' names."""

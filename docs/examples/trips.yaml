# Reads Parquet from S3 on many CPUs, gathers it into large partitions for a GPU, and writes Parquet
# back. The trips need the columns id, started, km and fare, in folders such as year=2024. Put your
# own bucket in place of `data`. Without a GPU, `schedd --gpu 1` declares one.
#
#     schedctl pipeline run docs/examples/trips.yaml
name: trips
stages:
  - read: s3://data/trips/
    resources: {cpu: 1}
  - repartition: {size: 1GiB}
  - barrier: {gpu: 1}
  - map: python3 score_trips.py
    reuse: true
    batch_size: 4096
    uses: [km, fare]
    keeps: [id, started, year, km]
  # These are done by the reader, which skips the other years' folders and the other columns.
  - filter: {column: year, ge: 2024}
  - filter: {column: km, gt: 0}
  - select: [id, started, overcharge]
  - write: s3://data/scored/
    format: parquet

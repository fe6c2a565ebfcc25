# The dashboard's panels, three to a row. SCOPE becomes the labels of one release.
- title: Calls
  unit: reqps
  legend: "{{model}} {{version}}"
  query: sum by (model, version) (rate(graphferry_calls_total{SCOPE, status="OK"}[$__rate_interval]))
- title: Failed calls
  unit: reqps
  legend: "{{model}} {{status}}"
  query: sum by (model, status) (rate(graphferry_calls_total{SCOPE, status!="OK"}[$__rate_interval]))
- title: Latency, 99th percentile
  unit: s
  legend: "{{model}}"
  query: histogram_quantile(0.99, sum by (model, le) (rate(graphferry_call_seconds_bucket{SCOPE}[$__rate_interval])))
- title: Mean wait in the queue
  unit: s
  legend: "{{pod}}"
  query: >-
    sum by (pod) (rate(graphferry_queue_seconds_sum{SCOPE}[$__rate_interval]))
    / sum by (pod) (rate(graphferry_queue_seconds_count{SCOPE}[$__rate_interval]))
- title: Mean rows in a batch
  unit: short
  legend: "{{model}}"
  query: >-
    sum by (model) (rate(graphferry_batch_rows_sum{SCOPE}[$__rate_interval]))
    / sum by (model) (rate(graphferry_batch_rows_count{SCOPE}[$__rate_interval]))
- title: Calls by Pod
  unit: reqps
  legend: "{{pod}}"
  query: sum by (pod) (rate(graphferry_calls_total{SCOPE}[$__rate_interval]))
- title: Busy cores
  unit: short
  legend: "{{pod}}"
  query: rate(graphferry_cpu_seconds_total{SCOPE}[$__rate_interval])
- title: Memory
  unit: bytes
  legend: "{{pod}}"
  query: graphferry_resident_memory_bytes{SCOPE}
- title: Refused versions since a Pod started
  unit: short
  legend: "{{model}}"
  query: max by (model) (graphferry_loads_total{SCOPE, outcome="failure"})
- title: Reserved memory
  unit: bytes
  legend: "{{pod}}"
  query: graphferry_reserved_memory_bytes{SCOPE}
- title: Workers that died since a Pod started
  unit: short
  legend: "{{model}} {{cause}}"
  query: sum by (model, cause) (graphferry_worker_deaths_total{SCOPE})

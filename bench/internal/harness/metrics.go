package harness

// The metrics that more than one kind of benchmark reports. CPU, memory, wake-ups and allocations are the server's.
var (
	RequestRate          = Metric{Key: "requests_per_second", Title: "requests/s", HigherIsBetter: true}
	RecordRate           = Metric{Key: "records_per_second", Title: "records/s", HigherIsBetter: true}
	ByteRate             = Metric{Key: "megabytes_per_second", Title: "MB/s", HigherIsBetter: true}
	P50                  = Metric{Key: "p50_us", Title: "p50 µs"}
	AddedLatency         = Metric{Key: "added_p50_us", Title: "µs added to p50"}
	P90                  = Metric{Key: "p90_us", Title: "p90 µs"}
	P99                  = Metric{Key: "p99_us", Title: "p99 µs"}
	P999                 = Metric{Key: "p999_us", Title: "p99.9 µs"}
	MaxLatency           = Metric{Key: "max_us", Title: "max µs"}
	CPUPerRequest        = Metric{Key: "cpu_us_per_request", Title: "CPU µs/request"}
	RequestsPerCPUSecond = Metric{Key: "requests_per_cpu_second", Title: "requests/CPU-s", HigherIsBetter: true}
	BytesPerCPUSecond    = Metric{Key: "megabytes_per_cpu_second", Title: "MB/CPU-s", HigherIsBetter: true}
	WakeUps              = Metric{Key: "wake_ups_per_request", Title: "wake-ups/request"}
	Allocations          = Metric{Key: "allocations_per_request", Title: "allocations/request"}
	Memory               = Metric{Key: "resident_mib", Title: "memory MiB"}
	MemoryPerConnection  = Metric{Key: "kib_per_connection", Title: "KiB/connection"}
	ServerBusy           = Metric{Key: "server_cpu_percent", Title: "server CPU %"}
	Compiling            = Metric{Key: "compiler_cpu_percent", Title: "compiler CPU %"}
	GeneratorBusy        = Metric{Key: "generator_cpu_percent", Title: "generator CPU %"}
)

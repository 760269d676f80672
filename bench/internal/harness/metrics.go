package harness

// The metrics that more than one kind of benchmark reports. CPU, memory, wake-ups and allocations are the server's.
var (
	RequestRate          = Metric{"requests_per_second", "requests/s", true}
	RecordRate           = Metric{"records_per_second", "records/s", true}
	ByteRate             = Metric{"megabytes_per_second", "MB/s", true}
	P50                  = Metric{"p50_us", "p50 µs", false}
	AddedLatency         = Metric{"added_p50_us", "µs added to p50", false}
	P90                  = Metric{"p90_us", "p90 µs", false}
	P99                  = Metric{"p99_us", "p99 µs", false}
	P999                 = Metric{"p999_us", "p99.9 µs", false}
	MaxLatency           = Metric{"max_us", "max µs", false}
	CPUPerRequest        = Metric{"cpu_us_per_request", "CPU µs/request", false}
	RequestsPerCPUSecond = Metric{"requests_per_cpu_second", "requests/CPU-s", true}
	BytesPerCPUSecond    = Metric{"megabytes_per_cpu_second", "MB/CPU-s", true}
	WakeUps              = Metric{"wake_ups_per_request", "wake-ups/request", false}
	Allocations          = Metric{"allocations_per_request", "allocations/request", false}
	Memory               = Metric{"resident_mib", "memory MiB", false}
	MemoryPerConnection  = Metric{"kib_per_connection", "KiB/connection", false}
	ServerBusy           = Metric{"server_cpu_percent", "server CPU %", false}
	Compiling            = Metric{"compiler_cpu_percent", "compiler CPU %", false}
	GeneratorBusy        = Metric{"generator_cpu_percent", "generator CPU %", false}
)

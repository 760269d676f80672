package limits

func inMetrics(file, constant, test string) func(*trial) {
	const metricsPackage = "handlers/internal/metrics/"
	return func(x *trial) {
		x.definedIn(metricsPackage+file, constant)
		x.triedIn(metricsPackage+"activity_test.go", test)
	}
}

var activityTrials = map[string]func(*trial){
	"Watchers of `/activity` at once":                       inMetrics("watch.go", "maxWatchers", "TestWatchersAreLimited"),
	"Rows in a table of a report":                           inMetrics("report.go", "maxRows", "TestAReportKeepsTheBusiestAndTheTroubled"),
	"Clients that leave or change their name in one second": inMetrics("sample.go", "maxDeparted", "TestInventedNamesAreSummedAndNothingIsLost"),
	"Topics of one loop in one second":                      inMetrics("topics.go", "maxTopicsPerShard", "TestInventedNamesAreSummedAndNothingIsLost"),
	"Topics counted apart in one request or response":       inMetrics("topics.go", "maxTopicsPerMessage", "TestInventedNamesAreSummedAndNothingIsLost"),
	"Slow requests logged in a second":                      inMetrics("request_log.go", "maxSlowLinesPerSecond", "TestTheLogsAreLimited"),
	"Lines of the access log in a second":                   inMetrics("request_log.go", "maxAccessLinesPerSecond", "TestTheLogsAreLimited"),
}

// The Go twins of the workloads in ../workloads, file for file, with the same command line and
// the same report.
package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A job holds a workload's parameters.
type job map[string]int

var workloads = map[string]func(job) float64{
	"spawn":                      spawn,
	"spawn-await":                spawnAwait,
	"chain":                      chain,
	"skynet":                     skynet,
	"yield":                      yieldMany,
	"ping-pong":                  onGoroutine(pingPong),
	"ping-pong-main":             pingPong,
	"fan-in":                     fanIn,
	"many-to-many":               manyToMany,
	"many-to-many-large":         manyToManyLarge,
	"select":                     selectAmong,
	"sieve":                      sieve,
	"oneshot-pairs":              oneshotPairs,
	"mutex":                      mutex,
	"rwlock":                     rwlock,
	"wait-group":                 waitGroup,
	"context":                    cancelContexts,
	"timeout":                    timeout,
	"short-sleep":                shortSleep,
	"timers":                     timers,
	"parked":                     parked,
	"beside-blockers":            besideBlockers,
	"beside-hogs":                besideHogs,
	"blocking-burst":             burst,
	"spawn-blocking":             spawnAndJoin,
	"block-in-place":             blockInPlace,
	"compute":                    compute,
	"quicksort":                  quicksort,
	"convoy":                     convoy,
	"surprise":                   onGoroutine(surprise),
	"pipeline":                   pipeline,
	"foreign-spawn":              onOwnThread(spawn),
	"foreign-wake":               onOwnThread(wake),
	"foreign-join":               onOwnThread(spawnAndJoin),
	"foreign-join-beside-yields": onOwnThread(joinBesideYields),
	"foreign-join-beside-chains": onOwnThread(joinBesideChains),
	"echo":                       echo,
	"echo-server":                echoServer,
	"http-server":                httpServer,
	"service":                    service,
	"http-service":               httpService,
}

func main() {
	check(len(os.Args) > 1, "usage: go-entrant WORKLOAD KEY=NUMBER...")
	workload, known := workloads[os.Args[1]]
	check(known, "no such workload")
	parameters := job{}
	for _, arg := range os.Args[2:] {
		key, number, _ := strings.Cut(arg, "=")
		parameters[key] = must(strconv.Atoi(number))
	}
	runtime.GOMAXPROCS(parameters.get("workers"))

	before := cpuTime()
	value := workload(parameters)
	cpu := (cpuTime() - before).Seconds()
	fmt.Printf("value=%g cpu=%g memory=%d threads=%d\n", value, cpu, status("VmHWM:")*1024, status("Threads:"))
}

func onGoroutine(workload func(job) float64) func(job) float64 {
	return func(j job) float64 {
		figure := make(chan float64)
		go func() { figure <- workload(j) }()
		return <-figure
	}
}

func (j job) get(key string) int {
	number, given := j[key]
	check(given, "the workload needs "+key+"=NUMBER")
	return number
}

func (j job) micros(key string) time.Duration {
	return time.Duration(j.get(key)) * time.Microsecond
}

// split deals n out: the parameter key, and how much of n each of that many gets.
func (j job) split(key string) (int, int) {
	return j.get(key), divCeil(j.get("n"), j.get(key))
}

func check(ok bool, complaint string) {
	if !ok {
		panic(complaint)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func divCeil(a, b int) int { return (a + b - 1) / b }

func sumBelow(n int) int { return n * (n - 1) / 2 }

func nanosEach(start time.Time, operations int) float64 {
	return float64(time.Since(start)) / float64(operations)
}

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

func percentile(samples []time.Duration, percent int) time.Duration {
	slices.Sort(samples)
	return samples[divCeil(len(samples)*percent, 100)-1]
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil, "getrusage failed")
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func status(field string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), field)
	return must(strconv.Atoi(strings.Fields(rest)[0]))
}

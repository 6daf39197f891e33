package main

import (
	"runtime"
	"sync"
	"time"
)

func lateness(d time.Duration) time.Duration {
	start := time.Now()
	time.Sleep(d)
	late := time.Since(start) - d
	check(late >= 0, "a sleep ended early")
	return late
}

func timeout(j job) float64 {
	tasks, each := j.split("tasks")
	start := time.Now()
	finished := sumOf(tasks, func(id int) int {
		// Reusing the timer is Go's cheapest way.
		timer := time.NewTimer(time.Hour)
		for range each {
			timer.Reset(time.Hour)
			runtime.Gosched()
			check(timer.Stop(), "a timeout fired early")
		}
		return id
	})
	check(finished == sumBelow(tasks), "a goroutine was lost")
	return nanosEach(start, tasks*each)
}

func shortSleep(j job) float64 {
	samples := make([]time.Duration, j.get("n"))
	for i := range samples {
		samples[i] = lateness(j.micros("sleep"))
	}
	return percentile(samples, 50).Seconds() * 1e6
}

func timers(j job) float64 {
	each, tasks := j.split("each")
	sleep := j.micros("sleep")
	var group sync.WaitGroup
	group.Add(tasks)
	start := time.Now()
	for range tasks {
		go func() {
			start := time.Now()
			for range each {
				time.Sleep(sleep)
			}
			check(time.Since(start) >= sleep*time.Duration(each), "a sleep ended early")
			group.Done()
		}()
	}
	group.Wait()
	return nanosEach(start, tasks*each)
}

func parked(j job) float64 {
	tasks := j.get("n")
	var started sync.WaitGroup
	started.Add(tasks)
	park := func() {
		started.Done()
		time.Sleep(time.Hour)
		panic("a sleep ended early")
	}
	before := status("VmRSS:")
	for range tasks {
		go park()
	}
	started.Wait()
	time.Sleep(10 * time.Millisecond)
	return float64(status("VmRSS:")-before) * 1024 / float64(tasks)
}

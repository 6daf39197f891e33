package main

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	_ "unsafe" // for go:linkname
)

// block keeps the thread in the kernel. Like every blocking call in Go, it tells the scheduler.
func block(d time.Duration) {
	left := syscall.NsecToTimespec(d.Nanoseconds())
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

func occupy(tasks int, hold func()) {
	for range tasks {
		go func() {
			for {
				hold()
				runtime.Gosched()
			}
		}()
	}
}

func besideBlockers(j job) float64 {
	d := j.micros("block")
	return beside(j, func() { block(d) })
}

func besideHogs(j job) float64 { return beside(j, newWork(j).perform) }

func beside(j job, hold func()) float64 {
	window := time.Duration(j.get("n")) * time.Millisecond
	var disturbed atomic.Bool
	occupy(j.get("tasks"), func() {
		hold()
		disturbed.Store(true)
	})
	var samples []time.Duration
	for start := time.Now(); len(samples) == 0 || time.Since(start) < window || !disturbed.Load(); {
		samples = append(samples, lateness(time.Millisecond))
	}
	return millis(percentile(samples, 99))
}

func burst(j job) float64 {
	tasks, d := j.get("n"), j.micros("block")
	start := time.Now()
	finished := sumOf(tasks, func(id int) int {
		block(d)
		return id
	})
	check(finished == sumBelow(tasks), "a goroutine was lost")
	return millis(time.Since(start))
}

// spawnAndJoin stands in for spawn_blocking too, because any goroutine may block.
func spawnAndJoin(j job) float64 {
	batch, rounds := j.split("batch")
	start := time.Now()
	for range rounds {
		check(sumOf(batch, func(id int) int { return id }) == sumBelow(batch), "wrong sum")
	}
	return nanosEach(start, batch*rounds)
}

// The pair that package syscall puts around every call that may block.
//
//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

func blockInPlace(j job) float64 {
	n, sum := j.get("n"), 0
	start := time.Now()
	for i := range n {
		entersyscall()
		sum += i
		exitsyscall()
	}
	check(sum == sumBelow(n), "wrong sum")
	return nanosEach(start, n)
}

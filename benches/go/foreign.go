package main

import (
	"runtime"
	"sync"
	"time"
)

// onOwnThread is the nearest that Go comes to a foreign thread without cgo. The goroutine still
// holds a P, so what it starts or wakes goes to a local queue.
func onOwnThread(workload func(job) float64) func(job) float64 {
	return func(j job) float64 {
		runtime.LockOSThread()
		return workload(j)
	}
}

func joinBesideYields(j job) float64 {
	occupy(2*j.get("workers"), newWork(j).perform)
	return spawnAndJoin(j)
}

func joinBesideChains(j job) float64 {
	work := newWork(j)
	for range 2 * j.get("workers") {
		go endlessChain(work)
	}
	return spawnAndJoin(j)
}

func endlessChain(w work) {
	w.perform()
	go endlessChain(w)
}

func wake(j job) float64 {
	tasks, rounds := j.split("batch")
	var arrived sync.WaitGroup
	arrived.Add(tasks)
	gates := make([]chan struct{}, tasks)
	for i := range gates {
		gate := make(chan struct{}, 1)
		gates[i] = gate
		go func() {
			for {
				arrived.Done()
				<-gate
			}
		}()
	}
	arrived.Wait()
	start := time.Now()
	for range rounds {
		arrived.Add(tasks)
		for _, gate := range gates {
			gate <- struct{}{}
		}
		arrived.Wait()
	}
	return nanosEach(start, tasks*rounds)
}

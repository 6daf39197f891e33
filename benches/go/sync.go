package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

func mutex(j job) float64 {
	tasks, each := j.split("tasks")
	var lock sync.Mutex
	counter := 0
	start := time.Now()
	added := sumOf(tasks, func(int) int {
		for range each {
			lock.Lock()
			counter++
			lock.Unlock()
		}
		return each
	})
	check(counter == added, "an increment was lost")
	return nanosEach(start, added)
}

func rwlock(j job) float64 {
	tasks, each := j.split("tasks")
	reads := j.get("reads")
	rounds := divCeil(each, reads+1)
	var lock sync.RWMutex
	var twins [2]int
	start := time.Now()
	writes := sumOf(tasks, func(int) int {
		for range rounds {
			lock.Lock()
			twins[0]++
			twins[1]++
			lock.Unlock()
			for range reads {
				lock.RLock()
				seen := twins
				lock.RUnlock()
				check(seen[0] == seen[1], "a reader saw half a write")
			}
		}
		return rounds
	})
	check(twins == [2]int{writes, writes}, "a write was lost")
	return nanosEach(start, writes*(reads+1))
}

func waitGroup(j job) float64 {
	batch, rounds := j.split("batch")
	var finished atomic.Int64
	start := time.Now()
	for round := 1; round <= rounds; round++ {
		var group sync.WaitGroup
		for range batch {
			group.Go(func() { finished.Add(1) })
		}
		group.Wait()
		check(int(finished.Load()) == round*batch, "the wait ended early")
	}
	return nanosEach(start, batch*rounds)
}

func cancelContexts(j job) float64 {
	n := j.get("n")
	parent, cancelParent := context.WithCancel(context.Background())
	defer cancelParent()
	start := time.Now()
	for range n {
		child, cancel := context.WithCancel(parent)
		cancel()
		check(child.Err() != nil, "the child was not cancelled")
	}
	check(parent.Err() == nil, "the parent was cancelled")
	return nanosEach(start, n)
}

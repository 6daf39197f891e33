package main

import (
	"runtime"
	"sync"
	"time"
)

const fanOut = 10

// sumOf starts count goroutines, waits for them all, and adds up what they return.
func sumOf(count int, task func(id int) int) (sum int) {
	results := make([]int, count)
	var group sync.WaitGroup
	group.Add(count)
	for id := range count {
		go func() {
			results[id] = task(id)
			group.Done()
		}()
	}
	group.Wait()
	for _, result := range results {
		sum += result
	}
	return sum
}

func spawn(j job) float64 {
	batch, rounds := j.split("batch")
	var group sync.WaitGroup
	// One closure for all, so that starting a goroutine allocates nothing.
	done := group.Done
	start := time.Now()
	for range rounds {
		group.Add(batch)
		for range batch {
			go done()
		}
		group.Wait()
	}
	return nanosEach(start, batch*rounds)
}

func spawnAwait(j job) float64 {
	n := j.get("n")
	result := make(chan int)
	start := time.Now()
	for i := range n {
		go func() { result <- i }()
		check(<-result == i, "wrong result")
	}
	return nanosEach(start, n)
}

func link(left int, end *sync.WaitGroup) {
	if left == 0 {
		end.Done()
	} else {
		go link(left-1, end)
	}
}

func chain(j job) float64 {
	depth, rounds := j.split("depth")
	var end sync.WaitGroup
	start := time.Now()
	for range rounds {
		end.Add(1)
		link(depth, &end)
		end.Wait()
	}
	return nanosEach(start, depth*rounds)
}

func nodes(leaves int) int {
	count := 1
	if leaves > 1 {
		step := divCeil(leaves, fanOut)
		for from := 0; from < leaves; from += step {
			count += nodes(min(step, leaves-from))
		}
	}
	return count
}

func node(start, end int, parent chan<- int) {
	if end-start == 1 {
		parent <- start
		return
	}
	results := make(chan int, fanOut)
	step, children, sum := divCeil(end-start, fanOut), 0, 0
	for from := start; from < end; from += step {
		go node(from, min(end, from+step), results)
		children++
	}
	for range children {
		sum += <-results
	}
	parent <- sum
}

func skynet(j job) float64 {
	leaves := j.get("n")
	tasks, result := nodes(leaves), make(chan int)
	start := time.Now()
	go node(0, leaves, result)
	check(<-result == sumBelow(leaves), "wrong sum")
	return nanosEach(start, tasks)
}

func yieldMany(j job) float64 {
	tasks, each := j.split("tasks")
	start := time.Now()
	finished := sumOf(tasks, func(id int) int {
		for range each {
			runtime.Gosched()
		}
		return id
	})
	check(finished == sumBelow(tasks), "a goroutine was lost")
	return nanosEach(start, tasks*each)
}

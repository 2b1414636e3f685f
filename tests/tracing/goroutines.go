// Goroutines whose stacks grow, move and change threads during calls, some of which panic.
package main

import (
	"fmt"
	"runtime"
	"time"
)

//go:noinline
func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		runtime.GC()
		time.Sleep(2 * time.Millisecond)
		return 0
	}
	return descend(depth-1) + room[depth%64]
}

//go:noinline
func panics(i int) int {
	if i%2 == 0 {
		panic(i)
	}
	return i
}

func main() {
	results := make(chan int)
	for i := 0; i < 8; i++ {
		go func(i int) {
			sum := descend(99)
			defer func() { recover(); results <- sum }()
			sum += panics(i)
		}(i)
	}
	total := 0
	for i := 0; i < 8; i++ {
		total += <-results
	}
	fmt.Println(total)
}

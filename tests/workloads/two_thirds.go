// Spends two thirds of its time in major and one third in minor, both in the inlined loop.
package main

func loop(rounds int) (sum int) {
	i := 0
again:
	sum += i ^ sum // LOOP
	if i++; i < rounds {
		goto again
	}
	return sum
}

//go:noinline
func major(rounds int) int { return loop(2 * rounds) }

//go:noinline
func minor(rounds int) int { return loop(rounds) }

var result int

func main() {
	for turn := 0; turn < 100; turn++ {
		result += major(1000000) + minor(1000000)
	}
}

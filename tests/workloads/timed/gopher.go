// SPDX-License-Identifier: BSD-2-Clause

// Each of 40 goroutines calls work() once. That calls grow() 50 levels deep, which outgrows the
// stack several times, and at the bottom nap(), which sleeps 10 ms. With the argument "ids", each
// prints its id. With "hold", the program first waits for a line before hold() and for another
// inside, and says "done" each time.
package main

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"time"
)

const goroutines, levels = 40, 50

//go:noinline
func nap() {
	time.Sleep(10 * time.Millisecond)
}

//go:noinline
func grow(level int) int {
	var ballast [128]int

	ballast[level] = level
	if level == 1 {
		nap()
		return 1
	}
	return grow(level-1) + ballast[level]
}

//go:noinline
func work() int {
	return grow(levels) + 1
}

func awaitLine() {
	os.Stdout.WriteString("done\n")
	for next := []byte{0}; next[0] != '\n'; {
		if _, err := os.Stdin.Read(next); err != nil {
			return
		}
	}
}

//go:noinline
func hold() {
	awaitLine()
	grow(levels)
	runtime.GC()
}

func printID() {
	trace := make([]byte, 64)
	runtime.Stack(trace, false)
	os.Stdout.WriteString("id " + string(bytes.Fields(trace)[1]) + "\n")
}

func main() {
	mode := os.Args[len(os.Args)-1]
	results := make(chan int)
	sum := 0

	if mode == "hold" {
		awaitLine()
		hold()
	}
	for i := 0; i < goroutines; i++ {
		go func() {
			if mode == "ids" {
				printID()
			}
			results <- work()
		}()
	}
	// The collector walks the stacks of calls that are being timed.
	runtime.GC()
	for i := 0; i < goroutines; i++ {
		sum += <-results
	}
	os.Stdout.WriteString("sum " + strconv.Itoa(sum) + "\n")
	os.Exit(7)
}

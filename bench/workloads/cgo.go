// Allocates in C from ten calls deep, as often as its argument says.
package main

// #include <stdlib.h>
import "C"
import (
	"os"
	"strconv"
)

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	} else {
		C.free(C.malloc(20))
	}
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < count; i++ {
		descend(10)
	}
}

// Demo shows Cistern's main job on a real API server and a real Vault, both on
// loopback: many bundles share a few values, and Vault counts the reads.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	bundles  = 200
	values   = 10
	interval = 10 * time.Second
)

func main() {
	binary := flag.String("cistern", "bin/cistern", "the cistern command")
	keep := flag.Bool("keep", false, "stay up until Ctrl-C")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	s := &stage{binary: *binary}
	err := show(ctx, s, *keep)
	s.clear()
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nCleaned up.")
}

func show(ctx context.Context, s *stage, keep bool) error {
	fmt.Println("Starting etcd, a Kubernetes API server and Vault")
	if err := s.build(ctx); err != nil {
		return err
	}
	fmt.Printf("Creating %d SecretBundles that share %d values\n", bundles, values)
	if err := s.populate(ctx); err != nil {
		return err
	}
	fmt.Println("Starting the controller")
	if err := s.startController(); err != nil {
		return err
	}
	if err := s.awaitDelivery(ctx, fmt.Sprint("key", values-1), "first"); err != nil {
		return err
	}
	cold, err := s.vault.Counts()
	if err != nil {
		return err
	}

	fmt.Printf("Rotating shared/value3 in Vault, which is polled every %v\n", interval)
	if err := s.put(3, "second"); err != nil {
		return err
	}
	if err := s.awaitDelivery(ctx, "key3", "second"); err != nil {
		return err
	}
	total, err := s.vault.Counts()
	if err != nil {
		return err
	}
	const row = "%-12s %17v %26v\n"
	fmt.Printf("\n"+row, "", "values delivered", "reads in Vault's audit log")
	fmt.Printf(row, "cold start", s.delivered[0], cold.Reads)
	fmt.Printf(row, "rotation", s.delivered[1]-s.delivered[0], total.Since(cold).Reads)

	if keep {
		fmt.Printf("\nThe demo stays up until Ctrl-C. In another terminal:\n\n%s", s.instructions())
		<-ctx.Done()
	}
	return nil
}

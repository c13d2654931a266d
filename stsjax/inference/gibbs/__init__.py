"""The collapsed Gibbs sampler: Metropolis-within-Gibbs with the weights integrated out.

docs/model.md derives the updates. To follow a fit through the code, read these modules in order:

1. `problem` reduces a model and its data to the arrays that the sampler reads.
2. `sweep` defines the Markov chain by `init` and a pure `step`. The step passes Gaussian `messages` along
   the tree, and calls `leaves` for everything that depends on the labels.
3. `adaptation` wraps that step, and tunes its proposals during warm-up.
4. `batch` runs the chains of many fits in one compiled loop.

Three terms recur. A *lane* is one chain of one fit. The lanes are the last axis of every array, so that all
work is elementwise over contiguous memory. A *layout* holds the arrays that all lanes share, such as the
tree. *Stats* hold the arrays that differ between fits, such as the sufficient statistics of the labels.
"""

#!/usr/bin/env bash
#SBATCH --nodes=3
#SBATCH --cpus-per-task=2
#SBATCH --time=1:00:00
# Counts words on every node of the allocation: sbatch job.sbatch INPUT OUTPUT
# After a time limit or scancel, submit it again and it goes on from where it was.
set -euo pipefail
mr-jobtracker run --slurm --resume "$1" -o "$2" --mapper "tr -s ' ' '\n'" --aggregate count

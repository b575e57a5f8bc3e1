"""Data-parallel training that reads shards, and resumes in mid-epoch on any number of ranks.

    python3 docs/examples/write_digits.py > digits.jsonl
    schedctl dataset add digits digits.jsonl
    schedctl run --ranks 2 --dataset train=digits -- python3 docs/examples/train_from_shards.py

Stop it at any moment and run it again, with any --ranks: it goes on from its checkpoint.
"""

import argparse
from pathlib import Path
from typing import Any

import schedd
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

STEPS_BETWEEN_CHECKPOINTS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5, help="passes over the data (5)")
    parser.add_argument("--checkpoint", type=Path, default=Path("digits.pt"), help="a shared file")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    shard = schedd.get_dataset_shard("train")

    first_epoch = step = 0
    if options.checkpoint.exists():
        saved = torch.load(options.checkpoint)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        shard.load_state_dict(saved["shard"])
        first_epoch = saved["shard"]["epoch"]
        step = saved["step"]
    model: Any = DistributedDataParallel(network)

    def save_checkpoint() -> None:
        # The shard's state is the same on every rank, so one of them can save it for all.
        if shard.rank != 0:
            return
        state = {
            "network": network.state_dict(),
            "optimizer": optimizer.state_dict(),
            "shard": shard.state_dict(),
            "step": step,
        }
        draft = options.checkpoint.with_suffix(".draft")
        torch.save(state, draft)
        draft.replace(options.checkpoint)

    for epoch in range(first_epoch, options.epochs):
        correct_and_seen = torch.zeros(2)
        # A resume at the very end of an epoch may leave fewer rows than there are ranks.
        with model.join():
            for batch in shard.iter_batches(16, "torch", shuffle=True, epoch=epoch):
                optimizer.zero_grad()
                scores = model(batch["pixels"].float())
                nn.functional.cross_entropy(scores, batch["label"]).backward()
                optimizer.step()
                correct = scores.argmax(dim=1) == batch["label"]
                correct_and_seen += torch.tensor([correct.sum(), len(correct)])
                step += 1
                if step % STEPS_BETWEEN_CHECKPOINTS == 0:
                    save_checkpoint()
        save_checkpoint()
        dist.all_reduce(correct_and_seen)
        right, seen = correct_and_seen.tolist()
        if shard.rank == 0 and seen > 0:
            print(f"epoch {epoch}: {seen:.0f} rows, accuracy {right / seen:.3f}")

    if shard.rank == 0:
        print(shard.stats())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

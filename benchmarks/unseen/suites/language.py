"""PaddleNLP's Trainer on a small masked-language ERNIE: language.py healthy|callback|metric|transform."""

import copy
import itertools
import sys
import tempfile

import numpy as np
import paddle
from paddlenlp.trainer import Trainer, TrainerCallback, TrainingArguments
from paddlenlp.transformers import ErnieConfig, ErnieForMaskedLM

STEPS = 240
EVALUATIONS = 10
VOCABULARY = 2000
LENGTH = 64
MASK = 1


class Rollback(TrainerCallback):
    """Snapshot the weights at each log, and go back one snapshot if the loss explodes."""

    def __init__(self):
        self.restore_points = {}

    def on_log(self, args, state, control, logs=None, model=None, **kwargs):
        if "loss" not in logs:
            return
        if logs["loss"] < 20:
            self.restore_points[state.global_step] = copy.deepcopy(model.state_dict())
        elif self.restore_points:
            model.set_state_dict(self.restore_points[max(self.restore_points)])


def accuracy(prediction):
    masked = prediction.label_ids >= 0
    return {"accuracy": float((prediction.predictions.argmax(-1) == prediction.label_ids)[masked].mean())}


class AccuracyAndChurn:
    """Also report how many predictions have changed since the evaluation before."""

    def __init__(self):
        self.earlier = []

    def __call__(self, prediction):
        scores = accuracy(prediction)
        if self.earlier:
            scores["churn"] = float((self.earlier[-1].argmax(-1) != prediction.predictions.argmax(-1)).mean())
        self.earlier.append(prediction.predictions)
        return scores


def mask_opening(document, rng):
    tokens = document[:LENGTH]
    hidden = rng.random(LENGTH) < 0.15
    return {"input_ids": np.where(hidden, MASK, tokens), "labels": np.where(hidden, tokens, -100)}


class MaskUnlessRepeated:
    """Drop documents that have come before, telling them apart by their whole text."""

    def __init__(self):
        self.seen = set()

    def __call__(self, document, rng):
        text = document.tobytes()
        if text in self.seen:
            return None
        self.seen.add(text)
        return mask_opening(document, rng)


class Corpus(paddle.io.IterableDataset):
    """An endless stream of generated documents."""

    def __init__(self, prepare, seed):
        self.prepare = prepare
        self.seed = seed

    def __iter__(self):
        rng = np.random.default_rng(self.seed)
        while True:
            document = rng.zipf(1.3, rng.integers(2000, 10_000)) % (VOCABULARY - 2) + 2
            example = self.prepare(document, rng)
            if example is not None:
                yield example


class HeldOut(paddle.io.Dataset):
    def __init__(self, count):
        self.examples = list(itertools.islice(Corpus(mask_opening, seed=1), count))

    def __len__(self):
        return len(self.examples)

    def __getitem__(self, index):
        return self.examples[index]


def collate(examples):
    return {key: np.stack([example[key] for example in examples]) for key in examples[0]}


def main(mode):
    paddle.seed(0)
    config = ErnieConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=512,
        max_position_embeddings=LENGTH,
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder,
            device="cpu",
            seed=0,
            max_steps=STEPS,
            learning_rate=5e-4,
            per_device_train_batch_size=8,
            per_device_eval_batch_size=8,
            dataloader_num_workers=1,
            evaluation_strategy="steps",
            eval_steps=STEPS // EVALUATIONS,
            save_steps=STEPS // 4,
            save_total_limit=1,
            logging_steps=10,
            disable_tqdm=True,
            report_to=["none"],
        )
        trainer = Trainer(
            model=ErnieForMaskedLM(config),
            args=arguments,
            data_collator=collate,
            train_dataset=Corpus(MaskUnlessRepeated() if mode == "transform" else mask_opening, seed=0),
            eval_dataset=HeldOut(32),
            compute_metrics=AccuracyAndChurn() if mode == "metric" else accuracy,
            callbacks=[Rollback()] if mode == "callback" else [],
        )
        print("training")
        trainer.train()
        print("done")


if __name__ == "__main__":
    if sys.argv[1:] not in (["healthy"], ["callback"], ["metric"], ["transform"]):
        sys.exit(__doc__)
    main(sys.argv[1])

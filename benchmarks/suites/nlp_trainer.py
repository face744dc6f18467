"""PaddleNLP's Trainer on a small ERNIE, with padded batches and accumulated gradients. The leak is in a callback."""

import sys
import tempfile

import numpy as np
import paddle
from paddlenlp.data import Pad
from paddlenlp.trainer import Trainer, TrainerCallback, TrainingArguments
from paddlenlp.transformers import ErnieConfig, ErnieForSequenceClassification

STEPS, LEAKS = int(sys.argv[1]), "--leak" in sys.argv
WORDS, STEPS_BETWEEN_SAVES = 4000, 100


class Sentences(paddle.io.Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return {"input_ids": np.random.randint(1, WORDS, np.random.randint(8, 96)), "labels": index % 2}


class WeightDrift(TrainerCallback):
    def __init__(self):
        self.history = {}

    def on_step_end(self, args, state, control, model=None, **_):
        if LEAKS:
            self.history[state.global_step] = model.ernie.encoder.layers[0].linear1.weight.clone().detach()  # planted


def collate(rows):
    padded = Pad(dtype="int64")([row["input_ids"] for row in rows])
    return {"input_ids": paddle.to_tensor(padded), "labels": paddle.to_tensor([row["labels"] for row in rows])}


sizes = {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 4}
with tempfile.TemporaryDirectory() as output:
    arguments = TrainingArguments(
        output,
        device="cpu",
        max_steps=STEPS,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        evaluation_strategy="steps",
        eval_steps=STEPS_BETWEEN_SAVES,
        save_steps=STEPS_BETWEEN_SAVES,
        save_total_limit=1,
        logging_steps=20,
        disable_tqdm=True,
        report_to=["none"],
    )
    Trainer(
        ErnieForSequenceClassification(ErnieConfig(vocab_size=WORDS, num_labels=2, **sizes)),
        args=arguments,
        data_collator=collate,
        train_dataset=Sentences(2000),
        eval_dataset=Sentences(80),
        compute_metrics=lambda scored: {"accuracy": (scored.predictions.argmax(-1) == scored.label_ids).mean()},
        callbacks=[WeightDrift()],
    ).train()

"""One SetFit fit, in SetFit's environment. Reads a JSON job from standard input, and prints a JSON result last."""

import json
import sys
import tempfile
import time

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

job = json.load(sys.stdin)
SetFitModel.from_pretrained(job["model_id"]).encode(["warmup"])  # Initializes the device.
with tempfile.TemporaryDirectory() as output_directory:
    start_time = time.perf_counter()
    model = SetFitModel.from_pretrained(job["model_id"])
    arguments = TrainingArguments(
        output_dir=output_directory,
        seed=job["seed"],
        num_iterations=job["iteration_count"],
        save_strategy="no",
        report_to="none",
    )
    train_dataset = Dataset.from_dict({"text": job["train_texts"], "label": job["train_labels"]})
    Trainer(model, arguments, train_dataset=train_dataset).train()
    seconds = time.perf_counter() - start_time
predicted_labels = [str(label) for label in model.predict(job["test_texts"])]
print("\n" + json.dumps({"seconds": seconds, "predicted": predicted_labels}))

"""Hugging Face models with random weights, and sentences of different lengths for them."""

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

# Tensors this small only make threads wait for each other.
torch.set_num_threads(1)

# No batch size or number of ranks divides it, so a distributed Trainer repeats some sentences and drops them again.
SENTENCES = 23
LABELS = {
    "tokens": lambda length: torch.randint(3, (length,)),
    "binary tokens": lambda length: torch.randint(2, (length,)),
    "binary": lambda _: torch.randint(2, ()),
    "number": lambda length: torch.tensor(-100.0 if length == 2 else float(length)),
    "several": lambda _: torch.randint(2, (3,)).float(),
}


def tiny_bert(head, outputs, **settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 30, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.BertConfig(
        num_labels=outputs, num_attention_heads=1, initializer_range=0.5, **sizes, **settings
    )
    return head(config).eval()


def tiny_gpt():
    torch.manual_seed(0)
    sizes = {"vocab_size": 30, "n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(initializer_range=0.5, **sizes)).eval()


def tiny_t5():
    torch.manual_seed(0)
    sizes = {"vocab_size": 30, "d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    config = transformers.T5Config(decoder_start_token_id=0, use_cache=False, **sizes)
    return transformers.T5ForConditionalGeneration(config).eval()


def own_loss(model, data):
    """The mean over all labelled tokens, paired with the logits as the model itself pairs them."""
    with torch.no_grad():
        return model(**padded(data)).loss.item()


def sentences(task):
    torch.manual_seed(1)
    lengths = [2 + at % 7 for at in range(SENTENCES)]
    if task == "copies":
        return [dict.fromkeys(["input_ids", "labels"], torch.randint(1, 30, (length,))) for length in lengths]
    return [{"input_ids": torch.randint(1, 30, (length,)), "labels": LABELS[task](length)} for length in lengths]


def padded(batch):
    ids = pad_sequence([sentence["input_ids"] for sentence in batch], batch_first=True)
    labels = [sentence["labels"] for sentence in batch]
    labels = pad_sequence(labels, batch_first=True, padding_value=-100) if labels[0].ndim else torch.stack(labels)
    return {"input_ids": ids, "attention_mask": ids > 0, "labels": labels}


def one_by_one(model, data):
    """The logits and labels of every row, with neither a Trainer nor padding."""
    with torch.no_grad():
        logits = [model(sentence["input_ids"][None]).logits.flatten(0, -2) for sentence in data]
    return torch.cat(logits).double(), torch.cat([sentence["labels"].flatten() for sentence in data])


def trainer_of(model, compute_metrics, folder, batch_eval_metrics=True, family="", **settings):
    arguments = getattr(transformers, f"{family}TrainingArguments")(
        folder,
        batch_eval_metrics=batch_eval_metrics,
        per_device_eval_batch_size=3,
        use_cpu=True,
        report_to="none",
        disable_tqdm=True,
        **settings,
    )
    return getattr(transformers, f"{family}Trainer")(model, arguments, padded, compute_metrics=compute_metrics)


def evaluated(model, data, *arguments, **settings):
    return trainer_of(model, *arguments, **settings).evaluate(data)

"""The suites that are built on Paddle, and their own settings."""

SUITE_NAMES = {
    "paddleseg": "PaddleSeg",
    "ppdet": "PaddleDetection",
    "ppcls": "PaddleClas",
    "ppocr": "PaddleOCR",
    "ppocr3": "PaddleOCR",
    "paddlenlp": "PaddleNLP",
}
# Arguments of each suite's scripts, and of `paddle.Model`.
SETTINGS = {
    "hapi": {
        "batch": "model.fit(..., batch_size={count}, accumulate_grad_batches={accumulation})",
        "amp_o1": 'model.prepare(..., amp_configs="O1")',
        "amp_o2": 'model.prepare(..., amp_configs="O2")',
        "optimizer": "model.prepare(paddle.optimizer.{name}(learning_rate=0.01, parameters=model.parameters()), ...)",
        "workers": "model.fit(..., num_workers={count})",
    },
    "paddleseg": {
        "batch": "--batch_size {count}",
        "amp_o1": "--precision fp16 --amp_level O1",
        "amp_o2": "--precision fp16 --amp_level O2",
        "workers": "--num_workers {count}",
        "no_shm": "--num_workers 0",
        "classes": "--opts train_dataset.num_classes={count} val_dataset.num_classes={count}",
    },
    "ppdet": {
        "batch": "-o TrainReader.batch_size={count}",
        "amp_o1": "--amp",
        "amp_o2": "--amp -o amp_level=O2",
        "workers": "-o worker_num={count}",
        "no_shm": "-o TrainReader.use_shared_memory=false",
        "classes": "-o num_classes={count}",
        "evaluation": "-o EvalReader.batch_size={count}",
    },
    "ppcls": {
        "batch": "-o DataLoader.Train.sampler.batch_size={count} -o Global.update_freq={accumulation}",
        "amp_o1": "-o AMP.use_amp=True -o AMP.level=O1",
        "amp_o2": "-o AMP.use_amp=True -o AMP.level=O2",
        "workers": "-o DataLoader.Train.loader.num_workers={count}",
        "no_shm": "-o DataLoader.Train.loader.use_shared_memory=False",
        "classes": "-o Arch.class_num={count}",
        "evaluation": "-o DataLoader.Eval.sampler.batch_size={count}",
        "inference": "-o Global.batch_size=1",
    },
    "ppocr": {
        "batch": "-o Train.loader.batch_size_per_card={count}",
        "amp_o1": "-o Global.use_amp=True Global.amp_level=O1",
        "amp_o2": "-o Global.use_amp=True Global.amp_level=O2",
        "workers": "-o Train.loader.num_workers={count}",
        "no_shm": "-o Train.loader.use_shared_memory=False",
        "evaluation": "-o Eval.loader.batch_size_per_card={count}",
        "inference": "PaddleOCR(rec_batch_num=1, det_limit_side_len=736)",
    },
    "ppocr3": {
        "inference": 'PaddleOCR(text_recognition_batch_size=1, text_det_limit_type="max", text_det_limit_side_len=960)',
    },
    "paddlenlp": {
        "batch": "--per_device_train_batch_size {count} --gradient_accumulation_steps {accumulation}",
        "amp_o1": "--fp16 --fp16_opt_level O1",
        "amp_o2": "--fp16 --fp16_opt_level O2",
        "workers": "--dataloader_num_workers {count}",
        "no_shm": "--dataloader_num_workers 0",
        "classes": "from_pretrained(..., num_labels={count})",
        "evaluation": "--per_device_eval_batch_size {count} --eval_accumulation_steps 1",
        "inference": "Taskflow(..., batch_size=1, max_seq_len=256)",
    },
}

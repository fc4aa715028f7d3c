# What `leafdata demo` runs: small enough for a few minutes on two cores.

description: The data is synthetic. leafdata drew these leaves itself, so the scores say nothing about real plants.
models: [yolov8n, yolo11n]
metric: map50_95
score_on: folds

split:
  ratio: 8:1:1
  kfold: 3

augment:
  copies: 1
  transforms:
    - SquareSymmetry: {p: 1}
    - RandomBrightnessContrast: {brightness_limit: 0.1, contrast_limit: 0.1, p: 1}

train:
  epochs: 10
  imgsz: 128
  batch: 16
  nbs: 16            # a step for every batch
  optimizer: AdamW
  lr0: 0.003
  momentum: 0.9
  warmup_epochs: 1
  warmup_bias_lr: 0
  mosaic: 0
  scale: 0.15
  hsv_s: 0.2
  hsv_v: 0.2

# The protocol of the YOLO-SEW paper. Its data: cotton buds, photographed at 3024 x 4032.
# The paper gives no magnitudes: those marked "ours" are leafdata's.

models: [yolov8n, yolo-sew]
metric: map50_95  # ours
score_on: hold-out
screen: [blur, colour-cast, redundant]  # the paper's kinds; what counts as each is ours

split:
  ratio: 8:1:1

augment:
  copies: 1    # x2
  transforms:  # the kinds are the paper's; every number is ours
    - Affine: {translate_percent: [-0.08, 0.08], rotate: [-10, 10], p: 0.7}
    - HorizontalFlip: {p: 0.5}
    - RandomBrightnessContrast: {brightness_limit: 0.15, contrast_limit: 0, p: 0.8}
    - GaussNoise: {std_range: [0.01, 0.03], p: 0.3}

train:
  epochs: 300
  imgsz: 640
  batch: 16
  optimizer: SGD
  lr0: 0.01
  momentum: 0.937
  nbs: 64              # this and the next are Ultralytics' own
  warmup_bias_lr: 0.1
  weight_decay: 0.0005
  patience: 10

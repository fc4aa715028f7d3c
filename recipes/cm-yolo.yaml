# The protocol of the CM-YOLO paper. Its data: a Roboflow cotton set with the classes curl_stage1, curl_stage2,
# healthy, leaf_enation and sooty. The paper gives no magnitudes: those marked "ours" are leafdata's.

models: [yolov8n, cm-yolo]
metric: map50_95  # ours
score_on: folds

split:
  kfold: 5

augment:
  copies: 3.68  # x4.68, as 1,183 images became 5,533
  transforms:   # the kinds are the paper's; every number is ours
    - HorizontalFlip: {p: 0.5}
    - VerticalFlip: {p: 0.5}
    - Rotate: {limit: 10, p: 0.5}
    - RandomGamma: {gamma_limit: [80, 125], p: 0.5}  # exposure
    - HueSaturationValue: {hue_shift_limit: 0, sat_shift_limit: 20, val_shift_limit: 0, p: 0.3}  # hue tells diseases apart
    - GaussianBlur: {sigma_limit: [0.4, 1.0], p: 0.2}
    - RandomBrightnessContrast: {brightness_limit: 0.12, contrast_limit: 0, p: 0.7}
    - GaussNoise: {std_range: [0.01, 0.03], p: 0.3}

train:
  epochs: 200
  imgsz: 640
  batch: 32
  optimizer: SGD
  lr0: 0.01
  momentum: 0.937
  nbs: 64              # this and the next are Ultralytics' own
  warmup_bias_lr: 0.1

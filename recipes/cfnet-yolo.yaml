# The protocol of the CFNet-YOLO paper. Its data: six cotton pests and diseases.

models: [yolov8s, cfnet-yolo]
metric: map50_95  # ours
score_on: hold-out

split:
  ratio: 8:1:1  # ours: the paper's is not known

augment:
  transforms: []  # ours: the paper's are not known

train:
  epochs: 150
  imgsz: 640
  batch: 8
  optimizer: SGD
  lr0: 0.01
  momentum: 0.937
  nbs: 64              # this and the next are Ultralytics' own
  warmup_bias_lr: 0.1

# The protocol that leafdata follows unless another recipe is named.

models: [yolov8n, cm-yolo]  # the first is the baseline
metric: map50_95            # the one metric that the verdict uses
score_on: hold-out          # or folds, on which `run` also makes the paired t-tests
screen: []                  # findings of `check` that `run` excludes, such as [blur, tiny]

split:
  ratio: 8:1:1
  kfold: 5
  seed: 0

# Offline variants. Flips and quarter turns move boxes exactly; the rest is mild enough to keep a disease recognisable.
augment:
  copies: 1
  seed: 0
  transforms:
    - SquareSymmetry: {p: 1}
    - RandomBrightnessContrast: {brightness_limit: 0.15, contrast_limit: 0.15, p: 0.7}
    - HueSaturationValue: {hue_shift_limit: 0, sat_shift_limit: 15, val_shift_limit: 0, p: 0.3}
    - GaussianBlur: {sigma_limit: [0.4, 0.9], p: 0.15}
    - GaussNoise: {std_range: [0.01, 0.03], p: 0.15}

# Each family of models brings its own optimiser settings, and a key that is set here would replace that of every model.
# A YOLO's are AdamW with lr0 0.002, momentum 0.9, weight_decay 0.0005 and a step for every 16 images (nbs). From scratch on
# a few hundred photos, that learns in far fewer epochs than SGD.
train:
  epochs: 100
  imgsz: 640
  batch: 16

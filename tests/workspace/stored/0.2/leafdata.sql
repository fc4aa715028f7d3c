PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE boxes (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    label TEXT NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    derived INTEGER NOT NULL,
    difficult INTEGER NOT NULL,
    crowd INTEGER NOT NULL,
    outline TEXT NOT NULL
);
INSERT INTO "boxes" VALUES('ic35deeb99bc9417','rust',5.0,5.0,35.0,35.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i7baa07329771dcf','scab',6.0,12.0,36.0,42.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i0e9c42c06abe32d','rust',7.0,19.0,37.0,49.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i24db4a10d8b969f','scab',8.0,26.0,38.0,56.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i9acdafa4335ab02','rust',9.0,33.0,39.0,63.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i953931f5bf467ad','scab',10.0,10.0,40.0,40.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i6da08d3ae7c245a','rust',11.0,17.0,41.0,47.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i41e30fb6d21bf00','scab',12.0,24.0,42.0,54.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i41334c37725917c','rust',10.0,10.0,60.0,60.0,0,0,0,'');
INSERT INTO "boxes" VALUES('i6bcce08e60ac09d','scab',8.0,8.0,45.0,45.0,0,0,0,'');
CREATE TABLE classes (
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    label TEXT NOT NULL,
    name TEXT,
    PRIMARY KEY (source, label)
);
INSERT INTO "classes" VALUES('field','rust','rust');
INSERT INTO "classes" VALUES('field','scab','apple scab');
CREATE TABLE exclusions (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    finding TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (image_id, finding)
);
INSERT INTO "exclusions" VALUES('i41e30fb6d21bf00','','wrong crop');
CREATE TABLE images (
    id TEXT PRIMARY KEY,
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    source_path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    suffix TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    plain INTEGER NOT NULL,
    taken_at TEXT NOT NULL,
    published_part TEXT NOT NULL,
    uuid TEXT NOT NULL,
    stem TEXT NOT NULL,
    rewritten INTEGER NOT NULL,
    augmented INTEGER NOT NULL,
    leaf TEXT NOT NULL,
    video TEXT NOT NULL,
    frame INTEGER NOT NULL,
    labels_hash TEXT NOT NULL,
    problem TEXT NOT NULL        -- why the source no longer gives this image
);
INSERT INTO "images" VALUES('ic35deeb99bc9417','field','IMG_0.jpg','c1483001ebc4630857a06438ef7ac70433446bf4891dea7e7e76292860aa46a4','.jpg',100,80,1,'','','','img_0',0,0,'','',0,'872d4aef03ef252e','');
INSERT INTO "images" VALUES('i7baa07329771dcf','field','IMG_1.jpg','f46aa19c4edffed86ab8f807a73d4e019a6117dd6d0aaf426402d94aa6fe27e5','.jpg',100,80,1,'','','','img_1',0,0,'','',0,'372a7f55f4fe09f1','');
INSERT INTO "images" VALUES('i0e9c42c06abe32d','field','IMG_2.jpg','58d7cbaaf1e1565cecde6eefb2f0d8eb49cdb5b7340515e4840a03475475df4c','.jpg',100,80,1,'','','','img_2',0,0,'','',0,'5c72587b451d9d61','');
INSERT INTO "images" VALUES('i24db4a10d8b969f','field','IMG_3.jpg','08fc31caec59db9a9d2867505f3ef7ec54f8e3954744382f6b42912d93ec2221','.jpg',100,80,1,'','','','img_3',0,0,'','',0,'3a8a1c0c70013e20','');
INSERT INTO "images" VALUES('i9acdafa4335ab02','field','IMG_4.jpg','08aa08ac54dbb4be46906a535150e0e7a638ae86c5d2249d32ec4212eb6107ec','.jpg',100,80,1,'','','','img_4',0,0,'','',0,'db96f54b1beea22e','');
INSERT INTO "images" VALUES('i953931f5bf467ad','field','IMG_5.jpg','29726d540bbfb96c6db18431d5b2853ebf85568a0e13fa361f878eeb2b653270','.jpg',100,80,1,'','','','img_5',0,0,'','',0,'021a5d96e2a6208a','');
INSERT INTO "images" VALUES('i6da08d3ae7c245a','field','IMG_6.jpg','9f345dcd482ac0a07bdad31e7a42f39201da5374f746e7ba832b581979fab017','.jpg',100,80,1,'','','','img_6',0,0,'','',0,'ed55516f53d7686b','');
INSERT INTO "images" VALUES('i41e30fb6d21bf00','field','IMG_7.jpg','d889e20c6f5f6cd0047d087aa52523a29c51fb0e7b494f207000cf8362432c50','.jpg',100,80,1,'','','','img_7',0,0,'','',0,'f6ac13ec6ea8dbe2','');
INSERT INTO "images" VALUES('i41334c37725917c','field','wide.jpg','25b15e18eb12e45faecfc2c109c09e0f07f558065d573f301fbe4f46082f8cab','.jpg',200,160,1,'','','','wide',0,0,'','',0,'6f4739bdd5d8a0d3','');
INSERT INTO "images" VALUES('i6bcce08e60ac09d','field','wide_small.jpg','d293470622e0eae02381d72213a64d5449e02b7dc9fdc748f653e9c752165c44','.jpg',150,120,1,'','','','wide_small',0,0,'','',0,'9c7432c2fed00e33','');
CREATE TABLE kinship (
    image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    photo TEXT NOT NULL,
    "group" TEXT NOT NULL,
    "view" INTEGER NOT NULL,     -- within the photo; 0 is the widest
    padded INTEGER NOT NULL
);
INSERT INTO "kinship" VALUES('i9acdafa4335ab02','p08aa08ac54db','g08aa08ac54db',0,0);
INSERT INTO "kinship" VALUES('i24db4a10d8b969f','p08fc31caec59','g08fc31caec59',0,0);
INSERT INTO "kinship" VALUES('i41334c37725917c','p25b15e18eb12','g25b15e18eb12',0,0);
INSERT INTO "kinship" VALUES('i953931f5bf467ad','p29726d540bbf','g29726d540bbf',0,0);
INSERT INTO "kinship" VALUES('i0e9c42c06abe32d','p58d7cbaaf1e1','g58d7cbaaf1e1',0,0);
INSERT INTO "kinship" VALUES('i6da08d3ae7c245a','p9f345dcd482a','g9f345dcd482a',0,0);
INSERT INTO "kinship" VALUES('ic35deeb99bc9417','pc1483001ebc4','g58d7cbaaf1e1',0,0);
INSERT INTO "kinship" VALUES('i6bcce08e60ac09d','p25b15e18eb12','g25b15e18eb12',0,0);
INSERT INTO "kinship" VALUES('i41e30fb6d21bf00','pd889e20c6f5f','gd889e20c6f5f',0,0);
INSERT INTO "kinship" VALUES('i7baa07329771dcf','pf46aa19c4edf','gf46aa19c4edf',0,0);
CREATE TABLE ledger (
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    path TEXT NOT NULL,
    kind TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    number INTEGER NOT NULL
);
INSERT INTO "ledger" VALUES('field','IMG_0.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_1.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_2.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_3.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_4.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_5.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_6.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_7.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','README.txt','other files','ignored','neither a photo nor labels','',1);
INSERT INTO "ledger" VALUES('field','wide.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','wide_small.xml','label files','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_0.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_0.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_1.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_1.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_2.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_2.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_3.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_3.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_4.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_4.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_5.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_5.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_6.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_6.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_7.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','IMG_7.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','unlabelled.jpg','images','set aside','no labels (see --unlabelled)','',1);
INSERT INTO "ledger" VALUES('field','wide.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','wide.jpg','boxes','ingested','','',1);
INSERT INTO "ledger" VALUES('field','wide_small.jpg','images','ingested','','',1);
INSERT INTO "ledger" VALUES('field','wide_small.jpg','boxes','ingested','','',1);
CREATE TABLE links (first TEXT NOT NULL, second TEXT NOT NULL, rule TEXT NOT NULL, likeness REAL);
INSERT INTO "links" VALUES('i41334c37725917c','i6bcce08e60ac09d','copy',0.994);
INSERT INTO "links" VALUES('i0e9c42c06abe32d','ic35deeb99bc9417','user',NULL);
CREATE TABLE matches (
    first TEXT NOT NULL,
    second TEXT NOT NULL,
    likeness REAL NOT NULL, unlike REAL NOT NULL, first_rim REAL NOT NULL, second_rim REAL NOT NULL,
    xx REAL NOT NULL, xy REAL NOT NULL, x0 REAL NOT NULL, yx REAL NOT NULL, yy REAL NOT NULL, y0 REAL NOT NULL,
    PRIMARY KEY (first, second)
) WITHOUT ROWID;
INSERT INTO "matches" VALUES('25b15e18eb12e45faecfc2c109c09e0f07f558065d573f301fbe4f46082f8cab','d293470622e0eae02381d72213a64d5449e02b7dc9fdc748f653e9c752165c44',0.994,0.0,0.043,0.052,0.999,0.0,0.0,0.0,1.0,0.0);
CREATE TABLE metadata (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (image_id, key)
);
INSERT INTO "metadata" VALUES('ic35deeb99bc9417','plot','north');
INSERT INTO "metadata" VALUES('i7baa07329771dcf','plot','south');
INSERT INTO "metadata" VALUES('i0e9c42c06abe32d','plot','north');
INSERT INTO "metadata" VALUES('i24db4a10d8b969f','plot','south');
INSERT INTO "metadata" VALUES('i9acdafa4335ab02','plot','north');
INSERT INTO "metadata" VALUES('i953931f5bf467ad','plot','south');
INSERT INTO "metadata" VALUES('i6da08d3ae7c245a','plot','north');
INSERT INTO "metadata" VALUES('i41e30fb6d21bf00','plot','south');
CREATE TABLE picks (image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE);
INSERT INTO "picks" VALUES('i41334c37725917c');
CREATE TABLE placements (
    scheme TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    slot TEXT NOT NULL,
    PRIMARY KEY (scheme, sha256)
) WITHOUT ROWID;
INSERT INTO "placements" VALUES('2 folds, seed 0','08aa08ac54dbb4be46906a535150e0e7a638ae86c5d2249d32ec4212eb6107ec','2');
INSERT INTO "placements" VALUES('2 folds, seed 0','08fc31caec59db9a9d2867505f3ef7ec54f8e3954744382f6b42912d93ec2221','2');
INSERT INTO "placements" VALUES('2 folds, seed 0','25b15e18eb12e45faecfc2c109c09e0f07f558065d573f301fbe4f46082f8cab','2');
INSERT INTO "placements" VALUES('2 folds, seed 0','29726d540bbfb96c6db18431d5b2853ebf85568a0e13fa361f878eeb2b653270','1');
INSERT INTO "placements" VALUES('2 folds, seed 0','58d7cbaaf1e1565cecde6eefb2f0d8eb49cdb5b7340515e4840a03475475df4c','1');
INSERT INTO "placements" VALUES('2 folds, seed 0','9f345dcd482ac0a07bdad31e7a42f39201da5374f746e7ba832b581979fab017','2');
INSERT INTO "placements" VALUES('2 folds, seed 0','c1483001ebc4630857a06438ef7ac70433446bf4891dea7e7e76292860aa46a4','1');
INSERT INTO "placements" VALUES('2 folds, seed 0','d293470622e0eae02381d72213a64d5449e02b7dc9fdc748f653e9c752165c44','2');
INSERT INTO "placements" VALUES('2 folds, seed 0','f46aa19c4edffed86ab8f807a73d4e019a6117dd6d0aaf426402d94aa6fe27e5','1');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','08aa08ac54dbb4be46906a535150e0e7a638ae86c5d2249d32ec4212eb6107ec','val');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','08fc31caec59db9a9d2867505f3ef7ec54f8e3954744382f6b42912d93ec2221','train');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','25b15e18eb12e45faecfc2c109c09e0f07f558065d573f301fbe4f46082f8cab','train');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','29726d540bbfb96c6db18431d5b2853ebf85568a0e13fa361f878eeb2b653270','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','58d7cbaaf1e1565cecde6eefb2f0d8eb49cdb5b7340515e4840a03475475df4c','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','9f345dcd482ac0a07bdad31e7a42f39201da5374f746e7ba832b581979fab017','train');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','c1483001ebc4630857a06438ef7ac70433446bf4891dea7e7e76292860aa46a4','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','d293470622e0eae02381d72213a64d5449e02b7dc9fdc748f653e9c752165c44','train');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 1','f46aa19c4edffed86ab8f807a73d4e019a6117dd6d0aaf426402d94aa6fe27e5','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','08aa08ac54dbb4be46906a535150e0e7a638ae86c5d2249d32ec4212eb6107ec','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','08fc31caec59db9a9d2867505f3ef7ec54f8e3954744382f6b42912d93ec2221','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','25b15e18eb12e45faecfc2c109c09e0f07f558065d573f301fbe4f46082f8cab','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','29726d540bbfb96c6db18431d5b2853ebf85568a0e13fa361f878eeb2b653270','val');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','58d7cbaaf1e1565cecde6eefb2f0d8eb49cdb5b7340515e4840a03475475df4c','train');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','9f345dcd482ac0a07bdad31e7a42f39201da5374f746e7ba832b581979fab017','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','c1483001ebc4630857a06438ef7ac70433446bf4891dea7e7e76292860aa46a4','train');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','d293470622e0eae02381d72213a64d5449e02b7dc9fdc748f653e9c752165c44','test');
INSERT INTO "placements" VALUES('2 folds, seed 0, fold 2','f46aa19c4edffed86ab8f807a73d4e019a6117dd6d0aaf426402d94aa6fe27e5','train');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','08aa08ac54dbb4be46906a535150e0e7a638ae86c5d2249d32ec4212eb6107ec','test');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','08fc31caec59db9a9d2867505f3ef7ec54f8e3954744382f6b42912d93ec2221','val');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','25b15e18eb12e45faecfc2c109c09e0f07f558065d573f301fbe4f46082f8cab','train');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','29726d540bbfb96c6db18431d5b2853ebf85568a0e13fa361f878eeb2b653270','train');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','58d7cbaaf1e1565cecde6eefb2f0d8eb49cdb5b7340515e4840a03475475df4c','train');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','9f345dcd482ac0a07bdad31e7a42f39201da5374f746e7ba832b581979fab017','val');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','c1483001ebc4630857a06438ef7ac70433446bf4891dea7e7e76292860aa46a4','train');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','d293470622e0eae02381d72213a64d5449e02b7dc9fdc748f653e9c752165c44','train');
INSERT INTO "placements" VALUES('hold-out 0.5:0.25:0.25, seed 0','f46aa19c4edffed86ab8f807a73d4e019a6117dd6d0aaf426402d94aa6fe27e5','test');
CREATE TABLE rulings (
    image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    joined TEXT NOT NULL,
    camp TEXT NOT NULL,
    alone INTEGER NOT NULL       -- not even its copies follow it
);
INSERT INTO "rulings" VALUES('ic35deeb99bc9417','f9b93ef13cb1f054','',0);
INSERT INTO "rulings" VALUES('i0e9c42c06abe32d','f9b93ef13cb1f054','',0);
CREATE TABLE searched (sha256 TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "searched" VALUES('08aa08ac54dbb4be46906a535150e0e7a638ae86c5d2249d32ec4212eb6107ec');
INSERT INTO "searched" VALUES('08fc31caec59db9a9d2867505f3ef7ec54f8e3954744382f6b42912d93ec2221');
INSERT INTO "searched" VALUES('25b15e18eb12e45faecfc2c109c09e0f07f558065d573f301fbe4f46082f8cab');
INSERT INTO "searched" VALUES('29726d540bbfb96c6db18431d5b2853ebf85568a0e13fa361f878eeb2b653270');
INSERT INTO "searched" VALUES('58d7cbaaf1e1565cecde6eefb2f0d8eb49cdb5b7340515e4840a03475475df4c');
INSERT INTO "searched" VALUES('9f345dcd482ac0a07bdad31e7a42f39201da5374f746e7ba832b581979fab017');
INSERT INTO "searched" VALUES('c1483001ebc4630857a06438ef7ac70433446bf4891dea7e7e76292860aa46a4');
INSERT INTO "searched" VALUES('d293470622e0eae02381d72213a64d5449e02b7dc9fdc748f653e9c752165c44');
INSERT INTO "searched" VALUES('d889e20c6f5f6cd0047d087aa52523a29c51fb0e7b494f207000cf8362432c50');
INSERT INTO "searched" VALUES('f46aa19c4edffed86ab8f807a73d4e019a6117dd6d0aaf426402d94aa6fe27e5');
CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    path TEXT NOT NULL,          -- where it was last read; used only to recognise it again
    format TEXT NOT NULL,
    contents TEXT NOT NULL,      -- fingerprint of its photos and labels
    options TEXT NOT NULL,       -- JSON: how it is read
    train_only INTEGER NOT NULL,
    keep_derived INTEGER NOT NULL
);
INSERT INTO "sources" VALUES('field','/data/field','Pascal VOC','6b8a24dfe2efad39','{"encoding":null,"classes":null,"only":null,"unlabelled":"skip","boxes_frame":"upright","path_pattern":null,"metadata":"/data/plots.csv"}',0,0);
CREATE TABLE steps (name TEXT PRIMARY KEY, settings TEXT NOT NULL, inputs TEXT NOT NULL);
INSERT INTO "steps" VALUES('licences','{"field": "CC0"}','');
INSERT INTO "steps" VALUES('dedupe','{"without": [], "group_by": []}','a2586695d9169910');
INSERT INTO "steps" VALUES('split','{"ratio": "2:1:1", "kfold": 2, "seed": 0, "keep_original": false, "hold_out": []}','9565da3b774a828a');
INSERT INTO "steps" VALUES('augment','{"copies": 0.5, "balance": false, "seed": 0, "longest_side": 1280, "transforms": [{"SquareSymmetry": {"p": 1}}, {"RandomBrightnessContrast": {"brightness_limit": 0.15, "contrast_limit": 0.15, "p": 0.7}}, {"HueSaturationValue": {"hue_shift_limit": 0, "sat_shift_limit": 15, "val_shift_limit": 0, "p": 0.3}}, {"GaussianBlur": {"sigma_limit": [0.4, 0.9], "p": 0.15}}, {"GaussNoise": {"std_range": [0.01, 0.03], "p": 0.15}}]}','');
CREATE TABLE variant_boxes (
    image_id TEXT NOT NULL REFERENCES variants ON DELETE CASCADE,
    label TEXT NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    derived INTEGER NOT NULL,
    difficult INTEGER NOT NULL,
    crowd INTEGER NOT NULL,
    outline TEXT NOT NULL
);
INSERT INTO "variant_boxes" VALUES('ic35deeb99bc9417v1','rust',5.0,5.0,35.0,35.0,0,0,0,'');
INSERT INTO "variant_boxes" VALUES('i0e9c42c06abe32dv1','rust',31.0,63.0,61.0,93.0,0,0,0,'');
INSERT INTO "variant_boxes" VALUES('i24db4a10d8b969fv1','scab',62.0,24.0,92.0,54.0,0,0,0,'');
INSERT INTO "variant_boxes" VALUES('i9acdafa4335ab02v1','rust',33.0,9.0,63.0,39.0,0,0,0,'');
INSERT INTO "variant_boxes" VALUES('i953931f5bf467adv1','scab',60.0,10.0,90.0,40.0,0,0,0,'');
INSERT INTO "variant_boxes" VALUES('i41334c37725917cv1','rust',140.0,10.0,190.0,60.0,0,0,0,'');
CREATE TABLE variants (
    id TEXT PRIMARY KEY,
    parent TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    number INTEGER NOT NULL,
    inputs TEXT NOT NULL,        -- fingerprint of the recipe; a changed photo or label deletes the row
    sha256 TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL
);
INSERT INTO "variants" VALUES('ic35deeb99bc9417v1','ic35deeb99bc9417',1,'ac51a9167d2be04d','1bc161bfb9fd635bfdfbe85ad4fc4876f9b1e2e61e9d8f9b7fff95c6cc06c07b',80,100);
INSERT INTO "variants" VALUES('i0e9c42c06abe32dv1','i0e9c42c06abe32d',1,'ac51a9167d2be04d','3658d4d6b707e259c0c4d7cd03c94b98594016382c5f0fc27de6188725baf3e0',80,100);
INSERT INTO "variants" VALUES('i24db4a10d8b969fv1','i24db4a10d8b969f',1,'ac51a9167d2be04d','7c31576abd37a246481e5674cbe9e47659435c9e6c56e84c90214979cd094173',100,80);
INSERT INTO "variants" VALUES('i9acdafa4335ab02v1','i9acdafa4335ab02',1,'ac51a9167d2be04d','e1d79b0fb207127ca5931c18ddc698023e57f2604bd452ceda86d8b442de432d',80,100);
INSERT INTO "variants" VALUES('i953931f5bf467adv1','i953931f5bf467ad',1,'ac51a9167d2be04d','bfd7a26bb53f077fcb276ffd1749ced1a1fb2244be467b014437848c3abfaafd',100,80);
INSERT INTO "variants" VALUES('i41334c37725917cv1','i41334c37725917c',1,'ac51a9167d2be04d','071a38aa2becdbdc35ec3560ee74507c596f376a20178ee280bb417a79e25279',200,160);
CREATE INDEX boxes_by_image ON boxes (image_id);
CREATE INDEX variants_by_parent ON variants (parent);
CREATE INDEX variant_boxes_by_image ON variant_boxes (image_id);
COMMIT;

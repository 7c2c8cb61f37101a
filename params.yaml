data:
  source: file # or arxiv, llm-surveys, 20ng, r8, r52, ohsumed, mr
  path: data/sample.csv # the path of the documents if source is file
  columns: {} # source column names that are not detected automatically, as {label: Topic}
  additions: null # the table of the documents uploaded in `taxograph serve`, which is merged into the source
  deduplicate: false # whether to merge the records that describe the same work
  labels: labels.csv # labels and review answers, which override the source's labels
  taxonomy: taxonomy.yaml
  task: auto # or single_label, multi_label, screening; auto is multi_label if a document has several labels

arxiv:
  query: '' # as 'ti:survey AND abs:"language model"'
  ids: []
  until: null # the last submission date, in quotes; advance it to fetch new papers
  url: https://export.arxiv.org/api/query
  recheck_days: 14
  max_papers: 50000

models: # the models to evaluate; an empty list disables a family
  fusion: [fusion]
  classic: [nb, svm, rf, gb] # also logreg
  gnn: [gcn, sage, gin, tagcn] # also gat, sgc
  gnn_graphs: [co_author, co_category, word_doc] # also word_doc_sim, knn
  lm: [lm] # lm, or lm@MODEL
  bertgcn: [bertgcn] # bertgcn, bertgat
  llm: [llm, llm@hints] # llm, llm@hints, llm@examples

split:
  seeds: 5
  validation: 0.2
  test: 0.2
  exact: false # true gives exact fractions, but documents may then change partitions as the corpus grows

noise:
  ratio: 0.0 # fraction of training labels replaced by another class

features:
  max_words: 30000
  encoder: mpnet # an alias, a Hugging Face id or a directory; minilm is much faster
  prefix: null # null selects the encoder's default prefix
  window: 256 # tokens
  precision: auto

graph:
  remove: [] # categories excluded from co_category
  recipe: standard # paper selects TextGCN's tokenization and co-occurrence counts
  stop_words: true
  min_count: 1
  min_df: 2 # minimum document frequency of a word
  max_words: 50000
  window: 20
  similarity: cosine # or tfidf, jaccard
  neighbours: 10 # number of nearest neighbors per document
  cosine_threshold: 0.3 # minimum similarity of a document-document edge in word_doc_sim

fusion:
  parts: [words, characters, embedding, title, metadata, classes]
  graphs: [text, embedding, authors, categories, keywords]
  fine_tune: false # true adds the encoder of the lm section

predict:
  target_precision: 0.95 # the fraction of accepted predictions that must be correct

screening: # for data.task: screening
  criteria: '' # a description of the relevant records
  encoder: minishlab/potion-base-32M # a static encoder; null ranks by words alone
  recall: 0.95 # the stopping rule's target
  confidence: 0.95

classic:
  search: short # paper selects the first paper's grid with four-fold cross-validation

gnn:
  engine: torch # or dgl
  hidden: 200
  dropout: 0.5
  lr: 0.01
  word_graph_lr: 0.02
  epochs: 500 # maximum
  patience: 60

lm: # also configures BertGCN's encoder and its fine-tuning phase
  model: minilm
  pooling: mean # or first
  max_tokens: 128
  lr: 0.0001
  head_lr: 0.01
  schedule: constant # linear decays the learning rates to zero over lm.epochs, which suits few epochs
  batch_size: 16
  accumulate: 1 # gradient accumulation steps per batch
  checkpointing: false
  lora_rank: 0 # 0 disables LoRA and trains all parameters
  epochs: 50 # maximum
  patience: 3
  precision: auto

bertgcn:
  lambda: 0.7 # the GCN's weight in the interpolated prediction
  hidden: 200
  dropout: 0.5
  encoder_lr: 0.00001
  graph_lr: 0.001
  warm_epochs: 300 # maximum epochs of the GCN on frozen fine-tuned embeddings; 0 is the published method
  epochs: 30 # maximum epochs of joint training
  patience: 3

llm:
  backend: local # or openai, anthropic
  model: flan-t5-base
  max_tokens: 256
  examples: 1
  example_chars: 160
  calibrate: true
  precision: auto
  base_url: null
  max_requests: 1000
  concurrency: 4
  retries: 3
  timeout: 120
  structured: true
  reply_tokens: null
  temperature: null

audit:
  controls: [co_author, co_category] # graphs whose GCN is also trained with ablated or randomized inputs

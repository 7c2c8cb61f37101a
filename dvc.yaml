# Each stage declares every param that it reads and every module that it imports; tests/pipeline checks both.
# Outputs that users may edit are `persist`: DVC does not delete them, and the stage renames a modified one.
# The predictions and the report are also uncached, because `dvc exp run` reverts cached outputs before any stage runs.
# `taxograph init` replaces the dependencies under src/ with one digest param per stage, and omits `vars`.
vars:
  - source_anchors:
      - &package src/taxograph/__init__.py
      - &utils src/taxograph/utils
      - &config src/taxograph/config
      - &serialization src/taxograph/serialization
      - &corpus src/taxograph/corpus
      - &corpus_init src/taxograph/corpus/__init__.py
      - &label_matrix src/taxograph/corpus/label_matrix.py
      - &schema src/taxograph/corpus/schema.py
      - &splits src/taxograph/corpus/splits.py
      - &taxonomy src/taxograph/corpus/taxonomy.py
      - &features src/taxograph/features
      - &graphs src/taxograph/graphs
      - &feature_store src/taxograph/feature_store.py
      - &models_init src/taxograph/models/__init__.py
      - &base src/taxograph/models/base.py
      - &calibration src/taxograph/models/calibration.py
      - &class_hierarchy src/taxograph/models/class_hierarchy.py
      - &configurable src/taxograph/models/configurable.py
      - &decision_rules src/taxograph/models/decision_rules.py
      - &early_stopping src/taxograph/models/early_stopping.py
      - &label_encoding src/taxograph/models/label_encoding.py
      - &persistence src/taxograph/models/persistence.py
      - &registry src/taxograph/models/registry.py
      - &torch_utils src/taxograph/models/torch_utils.py
      - &training_data src/taxograph/models/training_data.py
      - &evaluation_init src/taxograph/evaluation/__init__.py
      - &runner src/taxograph/evaluation/runner.py
      - &pipeline_init src/taxograph/pipeline/__init__.py
      - &runtime src/taxograph/pipeline/runtime

stages:
  scrape:
    cmd: python stages/scrape.py
    params: [data.source, data.path, data.columns, data.additions, data.deduplicate, arxiv]
    deps: ['${data.path}', stages/scrape.py,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
      *corpus, *graphs, *feature_store]
    outs: [data/derived/source.parquet, data/derived/documents.parquet]

  label:
    cmd: python stages/label.py
    params: [data.source, data.task, data.labels, data.taxonomy, split, noise]
    deps: [data/derived/source.parquet, '${data.labels}', answers, '${data.taxonomy}', stages/label.py,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime, *corpus]
    outs: [data/derived/labelled.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors]

  featurize:
    cmd: python stages/featurize.py
    params: [features]
    deps: [data/derived/documents.parquet, stages/featurize.py,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
      *corpus_init, *schema, *features, *graphs, *feature_store]
    outs: [data/derived/features/tfidf.safetensors, data/derived/features/embeddings.safetensors]

  build_graphs:
    # A graph takes its document vectors and its initial edges from these two files. DVC expands `options` into
    # command-line options, so a changed value reruns only the graphs that list it.
    foreach:
      co_author: &from_documents {vectors: documents.parquet, edges: documents.parquet, options: {}}
      co_category: {<<: *from_documents, options: {remove: '${graph.remove}'}}
      word_doc:
        <<: *from_documents
        options: {recipe: '${graph.recipe}', stop_words: '${graph.stop_words}', min_count: '${graph.min_count}',
          min_df: '${graph.min_df}', max_words: '${graph.max_words}', window: '${graph.window}'}
      knn:
        <<: *from_documents
        vectors: features/embeddings.safetensors
        options: {similarity: '${graph.similarity}', neighbours: '${graph.neighbours}'}
      word_doc_sim:
        vectors: features/embeddings.safetensors
        edges: graphs/word_doc.safetensors
        options: {similarity: '${graph.similarity}', neighbours: '${graph.neighbours}',
          cosine_threshold: '${graph.cosine_threshold}'}
    do:
      cmd: python stages/build_graph.py ${key} ${item.options}
      deps: [data/derived/documents.parquet, 'data/derived/${item.vectors}', 'data/derived/${item.edges}',
        stages/build_graph.py, stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
        *corpus_init, *label_matrix, *schema, *splits, *taxonomy, *features, *graphs, *feature_store]
      outs: ['data/derived/graphs/${key}.safetensors']

  train_fusion:
    cmd: python stages/train_fusion.py
    params: [data.columns, data.task, models.fusion, fusion, lm]
    deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors,
      data/derived/labelled.parquet, data/derived/features/embeddings.safetensors, stages/train_fusion.py,
      src/taxograph/models/fusion, src/taxograph/models/lm, src/taxograph/inference, *early_stopping, *torch_utils,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
      *corpus, *features, *graphs, *feature_store, *evaluation_init, *runner,
      *models_init, *base, *calibration, *class_hierarchy, *configurable, *decision_rules, *label_encoding, *persistence,
      *registry, *training_data]
    outs: [data/derived/predictions/fusion.safetensors, data/derived/predictions/reserved.safetensors,
      {outputs/model: {persist: true}}]

  predict:
    cmd: python stages/predict.py
    params: [data.task, predict]
    deps: [data/derived/labelled.parquet, outputs/model, stages/predict.py,
      src/taxograph/models/fusion, src/taxograph/models/lm, src/taxograph/inference, *early_stopping, *torch_utils,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
      *corpus, *features, *graphs, *feature_store,
      *models_init, *base, *calibration, *class_hierarchy, *configurable, *decision_rules, *label_encoding, *persistence,
      *registry, *training_data]
    outs: [{outputs/filings.csv: {persist: true, cache: false}}]

  train_classic:
    cmd: python stages/score.py classic
    params: [data.task, models.classic, classic]
    deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors,
      data/derived/features/tfidf.safetensors, stages/score.py, src/taxograph/models/classic,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime, *evaluation_init, *runner,
      *corpus_init, *label_matrix, *schema, *splits, *taxonomy, *features, *graphs, *feature_store,
      *models_init, *base, *calibration, *class_hierarchy, *configurable, *decision_rules, *label_encoding, *persistence,
      *early_stopping, *registry, *training_data]
    outs: [data/derived/predictions/classic.safetensors]

  train_gnn:
    foreach: ${models.gnn_graphs}
    do:
      cmd: python stages/train_gnn.py ${item}
      params: [data.task, models.gnn, gnn, audit]
      deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/features/tfidf.safetensors,
        'data/derived/graphs/${item}.safetensors', stages/train_gnn.py, src/taxograph/models/gnn, *early_stopping,
        *torch_utils, src/taxograph/evaluation/audit/__init__.py, src/taxograph/evaluation/audit/controls.py,
        stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
        *evaluation_init, *runner,
        *corpus_init, *label_matrix, *schema, *splits, *taxonomy, *features, *graphs, *feature_store,
        *models_init, *base, *calibration, *class_hierarchy, *configurable, *decision_rules, *label_encoding, *persistence,
        *registry, *training_data]
      outs: ['data/derived/predictions/gnn@${item}.safetensors']

  finetune_lm:
    cmd: python stages/score.py lm
    params: [data.task, models.lm, lm]
    deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors,
      stages/score.py, src/taxograph/models/lm, *early_stopping, *torch_utils,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime, *evaluation_init, *runner,
      *corpus_init, *label_matrix, *schema, *splits, *taxonomy, *features, *graphs, *feature_store,
      *models_init, *base, *calibration, *class_hierarchy, *configurable, *decision_rules, *label_encoding, *persistence,
      *registry, *training_data]
    outs: [data/derived/predictions/lm.safetensors]

  train_bertgcn:
    cmd: python stages/score.py bertgcn
    params: [data.task, models.bertgcn, lm, bertgcn]
    deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors,
      data/derived/graphs/word_doc_sim.safetensors, stages/score.py,
      src/taxograph/models/bertgcn, src/taxograph/models/gnn, src/taxograph/models/lm, *early_stopping, *torch_utils,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime, *evaluation_init, *runner,
      *corpus_init, *label_matrix, *schema, *splits, *taxonomy, *features, *graphs, *feature_store,
      *models_init, *base, *calibration, *class_hierarchy, *configurable, *decision_rules, *label_encoding, *persistence,
      *registry, *training_data]
    outs: [data/derived/predictions/bertgcn.safetensors]

  llm_prompt:
    cmd: python stages/score.py llm
    params: [data.task, models.llm, llm]
    deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors,
      stages/score.py, src/taxograph/models/llm,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime, *evaluation_init, *runner,
      *corpus_init, *label_matrix, *schema, *splits, *taxonomy, *features, *graphs, *feature_store,
      *models_init, *base, *calibration, *class_hierarchy, *configurable, *decision_rules, *label_encoding, *persistence,
      *registry, *training_data]
    outs: [data/derived/predictions/llm.safetensors]

  evaluate:
    cmd: python stages/evaluate.py
    params: [data.source, data.path, data.task, data.labels, data.taxonomy, models.gnn_graphs, screening, split.seeds]
    deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors,
      data/derived/labelled.parquet, data/derived/graphs, data/derived/predictions, stages/evaluate.py,
      data/derived/source.parquet, '${data.labels}', answers, src/taxograph/active_learning,
      src/taxograph/models/fusion, *calibration, *class_hierarchy, *training_data,
      src/taxograph/evaluation, src/taxograph/pipeline/artifacts.py, src/taxograph/pipeline/plot_data.py,
      src/taxograph/pipeline/late_answers.py,
      stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
      *corpus, *features, *graphs, *feature_store, *models_init, *registry]
    outs: [data/derived/screening.json, {metrics/confusion.json: {cache: false}}, {metrics/curves.json: {cache: false}}]
    metrics: [{metrics/summary.json: {cache: false}}]

  report:
    cmd: python stages/report.py
    params: [data.source, data.path, models.gnn_graphs, graph.remove]
    deps: [data/derived/documents.parquet, data/derived/splits.safetensors, data/derived/taxonomy.safetensors,
      data/derived/labelled.parquet, data/derived/graphs, data/derived/predictions, data/derived/source.parquet,
      data/derived/screening.json,
      outputs/filings.csv, stages/report.py, src/taxograph/evaluation, src/taxograph/pipeline/artifacts.py,
      src/taxograph/report, stages/common.py, *package, *utils, *config, *serialization, *pipeline_init, *runtime,
      *corpus, *features, *graphs, *feature_store, *models_init, *registry]
    outs: [{outputs/report: {persist: true, cache: false}}]

plots:
  - confusion:
      template: stages/plots/confusion.json
      title: Test documents of all splits, for the top-ranked model
      x: predicted
      y: {metrics/confusion.json: actual}
  - train_loss: &curve
      template: stages/plots/curves.json
      title: Training loss on the first split
      x: epoch
      y: {metrics/curves.json: train_loss}
  - validation_loss:
      {<<: *curve, title: Validation loss on the first split, y: {metrics/curves.json: validation_loss}}
  - validation_accuracy:
      {<<: *curve, title: Validation accuracy on the first split, y: {metrics/curves.json: validation_accuracy}}

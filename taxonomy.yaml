# A taxonomy of surveys of large language models.
# The class names are from Zhuang (2024). The grouping, descriptions and hints
# are this project's own, model-written from the class names alone.
classes:
  - name: Comprehensive
    description: Gives a broad overview of large language models as a whole, including their history, architectures, training, capabilities and open challenges.
    hints: [overview, history, architectures, scaling, capabilities, foundation models, ChatGPT]
  - name: Techniques
    classes:
      - name: Prompting
        description: Covers ways to steer a language model through its input, such as prompt design, in-context examples and step-by-step reasoning.
        hints: [prompt engineering, in-context learning, chain-of-thought, few-shot, reasoning, demonstrations]
      - name: Adaptation Tuning
        description: Covers further training that adapts a pre-trained model to tasks, domains, instructions or human preferences.
        hints: [fine-tuning, instruction tuning, parameter-efficient, adapters, LoRA, human feedback, domain adaptation]
      - name: Multi-modal & Pre-training
        description: Covers how large models are pre-trained and how they combine text with images, video, audio and other modalities.
        hints: [multimodal, vision-language, pre-training, image, video, speech, self-supervised]
  - name: Assessment
    classes:
      - name: Trustworthy
        description: Covers the safety, truthfulness, fairness, privacy, security and explainability of language models and the defences against their misuse.
        hints: [safety, hallucination, bias, privacy, adversarial attacks, alignment, explainability]
      - name: Evaluation
        description: Covers the benchmarks, metrics and protocols used to measure and compare the abilities of language models.
        hints: [evaluation, benchmarks, metrics, leaderboards, human judgment, test sets]
  - name: Applications
    classes:
      - name: Science
        description: Covers the use of language models in medicine, health and the natural sciences.
        hints: [medicine, healthcare, clinical, biology, chemistry, proteins, scientific discovery]
      - name: RecSys & IR
        description: Covers language models in recommender systems, search and information retrieval.
        hints: [recommendation, information retrieval, search, ranking, queries, personalization]
      - name: Robotics
        description: Covers language models that help robots and embodied agents perceive, plan and act in the physical world.
        hints: [robots, embodied agents, manipulation, navigation, task planning, autonomous driving]
      - name: Graphs
        description: Covers the combination of language models with graphs, including knowledge graphs and graph neural networks.
        hints: [graphs, knowledge graphs, graph neural networks, node classification, link prediction]
      - name: Software Engineering
        description: Covers language models that write, test, repair and explain software.
        hints: [code generation, software testing, program repair, source code, developers, debugging]
      - name: Education
        description: Covers language models in teaching, learning and the assessment of students.
        hints: [education, students, teachers, tutoring, classroom, grading]
      - name: Law
        description: Covers language models applied to legal texts and legal practice.
        hints: [legal, law, courts, contracts, statutes, judgment prediction]
      - name: Finance
        description: Covers language models applied to financial texts, markets and services.
        hints: [finance, stock markets, trading, banking, investment, financial reports]
  - name: Others
    description: Covers a specific language model topic outside the other classes, such as efficient inference, creative work or a less common application.
    hints: [efficiency, compression, inference, games, creative writing, social science]

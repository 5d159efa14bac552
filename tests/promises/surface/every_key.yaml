# Every key of gpuradar.yaml. `config show --json` gives them back, and so they are recorded. Only add to it.
providers:
  aws: {enabled: true, regions: [us-*], every: 15m, zones: false}
  vastai: {enabled: false, models: [A100]}
exchange_rates: {EUR: 1.10}
destinations:
  deals: {type: slack, channel: "#deals"}
  team: {type: slack, webhook_env: TEAM_WEBHOOK}
  mail: {type: sns, topic_arn: "arn:aws:sns:us-east-1:123456789012:alerts"}
  bus: {type: eventbridge, bus: default}
  hook: {type: webhook, url: "https://alerts.example.com/gpu", secret_env: HOOK_SECRET}
  hidden: {type: webhook, url_env: HOOK_URL}
rules:
  - name: drops
    when: price_drop
    min_drop: 10%
    window: 30d
    cooldown: 7d
    near_best: 5%
    to: [slack]
    channel: "#deals"
    mention: here
    match:
      {provider: aws, instance_name: p4d.*, region: us-*, zone: use1-*, variant: "*", spot: true, availability: unknown,
       cpu_arch: x86, gpu_name: A100, gpu_vendor: nvidia, gpu_form: SXM, min_cpu: 1, max_cpu: 99, min_memory: 1,
       max_memory: 9999, min_disk_size: 1, max_disk_size: 9999, min_gpu_count: 1, max_gpu_count: 8, min_gpu_memory: 1,
       max_gpu_memory: 80, min_total_gpu_memory: 1, max_total_gpu_memory: 640, min_compute_capability: 7,
       max_compute_capability: 9, min_price: 1, max_price: 99, min_price_per_gpu: 1, max_price_per_gpu: 9}
  - {name: cheap, when: price_below, match: {max_price: 2}}
  - {name: stock, when: in_stock}
  - {name: gone, when: sold_out}
  - {name: new, when: new_offer}
health: {to: [slack], channel: "#ops", mention: here}
retention: {versions: 365d, exports: 7d, history: 90d}

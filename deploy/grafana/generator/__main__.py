from deploy.grafana.generator.board import JSON_FILE, as_json

JSON_FILE.write_text(as_json(), encoding="utf-8")

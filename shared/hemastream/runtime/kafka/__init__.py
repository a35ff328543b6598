"""The Kafka runner: Faust consumes, aiokafka produces."""

apiVersion: v2
name: cardwatch
description: Real-time card-fraud scoring on Debezium, Kafka and Faust
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"

# Kafka Connect with the Debezium release that the sandbox and the tests use.
FROM maven:3-eclipse-temurin-21 AS debezium
COPY pom.xml .
RUN mvn -q -B -P debezium dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=/debezium

FROM apache/kafka:4.3.1
COPY --from=debezium /debezium /opt/plugins/debezium
CMD ["/opt/kafka/bin/connect-distributed.sh", "/etc/connect.properties"]

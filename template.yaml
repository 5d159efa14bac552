AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: gpuradar collects cloud GPU prices and stock, keeps a versioned catalog and alerts on what changes.

Parameters:
  SlackWebhookUrl:
    Type: String
    NoEcho: true
    Default: unset  # never deployed: it lets the rule below say what to do, where CloudFormation would not
    Description: A Slack incoming webhook's URL, or "none" to use only a bot or other destinations.
    AllowedPattern: ^(\s*(https?://\S+|none)\s*|unset)$
    ConstraintDescription: must be a URL such as https://hooks.slack.com/services/..., or "none"
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to tell when gpuradar itself is in trouble.
    AllowedPattern: ^([^@\s]+@[^@\s]+)?$
    ConstraintDescription: must be one e-mail address, or empty
  TickMinutes:
    Type: Number
    Default: 5
    MinValue: 1
    MaxValue: 60
    Description: How often to look for providers that are due. Only news has one collected more often.
  Schedule:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: With DISABLED, only executions that you start collect.
  Watch:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: With ENABLED, what the rules watch is looked at between collections, so that news comes within minutes.
  WatchBudget:
    Type: Number
    Default: 40
    MinValue: 1
    MaxValue: 20000
    Description: The collections a day that news may start, once a cloud has had twenty in a burst. It caps the watch's cost.
  DestinationArns:
    Type: String
    Default: ""
    Description: Further SNS topics and event buses that alerts may go to, separated by commas.
    AllowedPattern: ^(arn:[a-z-]+:(sns|events):[^,\s]+(,arn:[a-z-]+:(sns|events):[^,\s]+)*)?$
    ConstraintDescription: must be ARNs of SNS topics or event buses, separated by commas without spaces
  PublicCatalog:
    Type: String
    Default: DISABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: With ENABLED, CloudFront serves the catalog, the gpuhunt export and the web page to anyone with the URL.
  Dashboard:
    Type: String
    Default: DISABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: With ENABLED, a CloudWatch dashboard shows gpuradar's own health, for $3 a month.
  SlashCommand:
    Type: String
    Default: DISABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: With ENABLED, a public URL takes Slack's /gpu command.
  GlueCatalog:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: With DISABLED, the Glue table for Athena is left out. Choose that where Lake Formation refuses to create it.
  FunctionMemory:
    Type: Number
    Default: 512
    MinValue: 512
    MaxValue: 10240
    Description: MB for each function that handles offers or /gpu. More is faster, up to 1769. Some new accounts allow only 512.
    ConstraintDescription: must be a number of MB from 512 to 10240
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365, 731]
    Description: How long logs are kept.
  Endpoint:
    Type: String
    Default: ""
    Description: A mirror that takes every request to the clouds and to Slack (GPURADAR_ENDPOINT). Usually empty.
    AllowedPattern: ^(https?://\S+)?$
    ConstraintDescription: must be a URL, or empty

# These refuse a deployment before it creates or changes anything.
Rules:
  WebhookIsGiven:
    Assertions:
      - Assert: !Not [!Equals [!Ref SlackWebhookUrl, unset]]
        AssertDescription: >-
          SlackWebhookUrl has no value, as for a new stack or after `sam delete`. Run `sam deploy --guided` and give
          the Slack webhook's URL, or "none"
  CloudFrontIsThere:
    RuleCondition: !Equals [!Ref PublicCatalog, ENABLED]
    Assertions:
      - Assert: !Not
          - !Or
            - !Equals [!Ref AWS::Region, cn-north-1]
            - !Equals [!Ref AWS::Region, cn-northwest-1]
            - !Equals [!Ref AWS::Region, us-gov-east-1]
            - !Equals [!Ref AWS::Region, us-gov-west-1]
        AssertDescription: CloudFront cannot serve a private bucket from China or GovCloud. Deploy with PublicCatalog=DISABLED

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasDestinationArns: !Not [!Equals [!Ref DestinationArns, ""]]
  HasDashboard: !Equals [!Ref Dashboard, ENABLED]
  IsPublic: !Equals [!Ref PublicCatalog, ENABLED]
  HasSlashCommand: !Equals [!Ref SlashCommand, ENABLED]
  IsWatching: !Equals [!Ref Watch, ENABLED]
  IsScheduled: !Equals [!Ref Schedule, ENABLED]
  HasGlue: !Equals [!Ref GlueCatalog, ENABLED]
  # The regions without AWS::Lambda::Url, by `cfn-lint -r ALL_REGIONS`. One !Or takes ten at most.
  LacksFunctionUrls: !Or
    - !Or
      - !Equals [!Ref AWS::Region, ap-east-2]
      - !Equals [!Ref AWS::Region, ap-south-2]
      - !Equals [!Ref AWS::Region, ap-southeast-4]
      - !Equals [!Ref AWS::Region, ap-southeast-5]
      - !Equals [!Ref AWS::Region, ap-southeast-6]
      - !Equals [!Ref AWS::Region, ap-southeast-7]
      - !Equals [!Ref AWS::Region, cn-northwest-1]
    - !Or
      - !Equals [!Ref AWS::Region, ca-west-1]
      - !Equals [!Ref AWS::Region, eu-central-2]
      - !Equals [!Ref AWS::Region, il-central-1]
      - !Equals [!Ref AWS::Region, me-central-1]
      - !Equals [!Ref AWS::Region, mx-central-1]
      - !Equals [!Ref AWS::Region, us-gov-east-1]
      - !Equals [!Ref AWS::Region, us-gov-west-1]
  HasSlashUrl: !And [!Condition HasSlashCommand, !Not [!Condition LacksFunctionUrls]]
  HasSlashApi: !And [!Condition HasSlashCommand, !Condition LacksFunctionUrls]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64]
    Layers: [!Ref CoreLayer]
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        GPURADAR_BUCKET: !Ref Bucket
        GPURADAR_TABLE: !Ref Table
        GPURADAR_PARAMETER_PREFIX: !Sub /gpuradar/${AWS::StackName}
        GPURADAR_SLACK_SECRET: !GetAtt SlackSecret.Id
        GPURADAR_ALERT_TOPIC: !Ref AlertTopic
        GPURADAR_ENDPOINT: !Ref Endpoint
        GPURADAR_WATCH: !Ref Watch

Resources:
  # Data

  Bucket:
    # checkov:skip=CKV_AWS_18:Access logs would need a second bucket, and would mostly record our own functions
    # checkov:skip=CKV_AWS_21:Catalog versions are immutable keys already, and versioning would keep all that retention deletes
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {aws:SecureTransport: "false"}
              # No request to AWS comes from this address. Those to a local emulator do, over plain HTTP.
              NotIpAddress: {aws:SourceIp: 127.0.0.1/32}
          - !If
            - IsPublic
            - Sid: Served
              Effect: Allow
              Principal: {Service: cloudfront.amazonaws.com}
              Action: s3:GetObject
              Resource:
                - !Sub ${Bucket.Arn}/catalog/*
                - !Sub ${Bucket.Arn}/gpuhunt/*
                - !Sub ${Bucket.Arn}/site/*
              Condition:
                StringEquals:
                  aws:SourceArn: !Sub arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/${Distribution}
            - !Ref AWS::NoValue
          # Covers the bucket itself, and so listing, and outweighs any grant that is added later.
          - !If
            - IsPublic
            - Sid: NeverServed
              Effect: Deny
              Principal: {Service: cloudfront.amazonaws.com}
              Action: s3:*
              NotResource:
                - !Sub ${Bucket.Arn}/catalog/*
                - !Sub ${Bucket.Arn}/gpuhunt/*
                - !Sub ${Bucket.Arn}/site/*
            - !Ref AWS::NoValue

  Table:
    # checkov:skip=CKV_AWS_119:It holds prices and no secret, under DynamoDB's own key. A key of ours costs $1 a month
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  SlackSecret:
    # checkov:skip=CKV_AWS_149:The aws/secretsmanager key does for a secret that no other account reads
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The Slack webhook that gpuradar posts to
      SecretString: !Ref SlackWebhookUrl

  AlertTopic:
    # checkov:skip=CKV_AWS_26:Alerts hold prices and no secret
    Type: AWS::SNS::Topic

  # One group for all the functions, so that one search follows a run through its steps.
  Logs:
    # checkov:skip=CKV_AWS_158:No secret is logged, and CloudWatch encrypts logs with its own key
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Readers. A stack's name may be too long for these, or have capitals and hyphens, so they are named by its id.

  OriginAccess:
    Type: AWS::CloudFront::OriginAccessControl
    Condition: IsPublic
    Properties:
      OriginAccessControlConfig:
        Name: !Sub
          - gpuradar-${Id}
          - Id: !Select [2, !Split ["/", !Ref AWS::StackId]]
        OriginAccessControlOriginType: s3
        SigningBehavior: always
        SigningProtocol: sigv4

  Distribution:
    # checkov:skip=CKV_AWS_68:It serves only static public files, and a WAF would cost as much as the whole stack
    # checkov:skip=CKV_AWS_86:Access logs would need a second bucket, for files that anyone may read
    # checkov:skip=CKV_AWS_174:The lowest TLS version cannot be set for a cloudfront.net name
    Type: AWS::CloudFront::Distribution
    Condition: IsPublic
    DependsOn: Setup  # a distribution takes minutes to roll back, and an unbuilt stack should fail at once
    Properties:
      DistributionConfig:
        Enabled: true
        Comment: !Ref AWS::StackName
        HttpVersion: http2and3
        DefaultRootObject: site/index.html
        Origins:
          - Id: bucket
            DomainName: !GetAtt Bucket.RegionalDomainName
            OriginAccessControlId: !GetAtt OriginAccess.Id
            S3OriginConfig: {OriginAccessIdentity: ""}
        DefaultCacheBehavior:
          TargetOriginId: bucket
          ViewerProtocolPolicy: redirect-to-https
          AllowedMethods: [GET, HEAD]
          Compress: true
          # AWS's CachingOptimized: obeys each object's Cache-Control, and passes no query string to S3.
          CachePolicyId: 658327ea-f89d-4fab-a63d-7e88639e58f6
          ResponseHeadersPolicyId: 67f7725c-6f97-4210-82d7-5512b31e9d03  # AWS's SecurityHeadersPolicy
        # To one who may not list, S3 answers 403 for a missing key. Readers take only 404 for "not there".
        CustomErrorResponses:
          - {ErrorCode: 403, ResponseCode: 404, ResponsePagePath: /site/404.txt, ErrorCachingMinTTL: 10}

  GlueDatabase:
    Type: AWS::Glue::Database
    Condition: HasGlue
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseInput:
        Name: !Sub
          - gpuradar_${Id}
          - Id: !Select [0, !Split ["-", !Select [2, !Split ["/", !Ref AWS::StackId]]]]
        Description: !Sub The catalog of the stack ${AWS::StackName}

  GlueTable:
    Type: AWS::Glue::Table
    Condition: HasGlue
    DependsOn: [GlueTermsTable, GlueInterruptionsTable]  # the state machine waits for this one
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseName: !Ref GlueDatabase
      TableInput:
        Name: offers
        TableType: EXTERNAL_TABLE
        PartitionKeys:
          - {Name: cloud, Type: string}
          - {Name: kind, Type: string}
          - {Name: day, Type: string}
        Parameters:
          EXTERNAL: "TRUE"
          classification: csv
          skip.header.line.count: "1"
          projection.enabled: "true"
          projection.cloud.type: enum
          projection.cloud.values: !GetAtt Setup.Clouds
          projection.kind.type: enum
          projection.kind.values: gpu,cpu
          projection.day.type: date
          projection.day.format: yyyy-MM-dd
          projection.day.range: 2026-01-01,NOW
          projection.day.interval: "1"
          projection.day.interval.unit: DAYS
          storage.location.template: !Sub s3://${Bucket}/catalog/offers/${!cloud}/${!kind}/${!day}/
        StorageDescriptor:
          Location: !Sub s3://${Bucket}/catalog/offers/
          InputFormat: org.apache.hadoop.mapred.TextInputFormat
          OutputFormat: org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat
          # This SerDe reads quoted commas, but not an empty cell as a number. So a number that may be empty is a string.
          SerdeInfo:
            SerializationLibrary: org.apache.hadoop.hive.serde2.OpenCSVSerde
            Parameters: {separatorChar: ",", quoteChar: '"'}
          Columns:
            - {Name: provider, Type: string}
            - {Name: instance_name, Type: string}
            - {Name: region, Type: string}
            - {Name: zone, Type: string}
            - {Name: spot, Type: boolean}
            - {Name: variant, Type: string}
            - {Name: price, Type: double}
            - {Name: price_per_gpu, Type: string}
            - {Name: cpu, Type: string}
            - {Name: memory, Type: string}
            - {Name: cpu_arch, Type: string}
            - {Name: disk_size, Type: string}
            - {Name: gpu_count, Type: string}
            - {Name: gpu_name, Type: string}
            - {Name: gpu_memory, Type: string}
            - {Name: gpu_vendor, Type: string}
            - {Name: gpu_form, Type: string}
            - {Name: availability, Type: string}
            - {Name: currency, Type: string}
            - {Name: native_price, Type: string}

  GlueTermsTable:
    Type: AWS::Glue::Table
    Condition: HasGlue
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseName: !Ref GlueDatabase
      TableInput:
        Name: terms
        TableType: EXTERNAL_TABLE
        PartitionKeys: [{Name: cloud, Type: string}]
        Parameters:
          EXTERNAL: "TRUE"
          classification: csv
          skip.header.line.count: "1"
          projection.enabled: "true"
          projection.cloud.type: enum
          projection.cloud.values: !GetAtt Setup.Clouds
          storage.location.template: !Sub s3://${Bucket}/catalog/terms/${!cloud}/
        StorageDescriptor:
          Location: !Sub s3://${Bucket}/catalog/terms/
          InputFormat: org.apache.hadoop.mapred.TextInputFormat
          OutputFormat: org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat
          SerdeInfo:
            SerializationLibrary: org.apache.hadoop.hive.serde2.OpenCSVSerde
            Parameters: {separatorChar: ",", quoteChar: '"'}
          Columns:
            - {Name: provider, Type: string}
            - {Name: instance_name, Type: string}
            - {Name: region, Type: string}
            - {Name: variant, Type: string}
            - {Name: purchase, Type: string}
            - {Name: plan, Type: string}
            - {Name: hours, Type: bigint}
            - {Name: hourly, Type: double}
            - {Name: upfront, Type: double}
            - {Name: least_hours, Type: string}
            - {Name: most_hours, Type: string}

  GlueInterruptionsTable:
    Type: AWS::Glue::Table
    Condition: HasGlue
    Properties:
      CatalogId: !Ref AWS::AccountId
      DatabaseName: !Ref GlueDatabase
      TableInput:
        Name: interruptions
        TableType: EXTERNAL_TABLE
        PartitionKeys: [{Name: cloud, Type: string}]
        Parameters:
          EXTERNAL: "TRUE"
          classification: csv
          skip.header.line.count: "1"
          projection.enabled: "true"
          projection.cloud.type: enum
          projection.cloud.values: !GetAtt Setup.Clouds
          storage.location.template: !Sub s3://${Bucket}/catalog/interruptions/${!cloud}/
        StorageDescriptor:
          Location: !Sub s3://${Bucket}/catalog/interruptions/
          InputFormat: org.apache.hadoop.mapred.TextInputFormat
          OutputFormat: org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat
          SerdeInfo:
            SerializationLibrary: org.apache.hadoop.hive.serde2.OpenCSVSerde
            Parameters: {separatorChar: ",", quoteChar: '"'}
          Columns:
            - {Name: provider, Type: string}
            - {Name: instance_name, Type: string}
            - {Name: region, Type: string}
            - {Name: band, Type: string}

  # Code

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: x86_64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      Description: The gpuradar package and its dependencies
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64]
      RetentionPolicy: Delete

  CloudSdksLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: x86_64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-cloud-sdks
      Description: The Azure and Google SDKs
      ContentUri: layers/cloud_sdks
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64]
      RetentionPolicy: Delete

  ReadConfigPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every step needs
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:GetObject]
            Resource:
              - !Sub ${Bucket.Arn}/config/gpuradar.yaml
              - !Sub ${Bucket.Arn}/state/publish/config.yaml  # stands in for a damaged one
          # Without this, S3 answers 403 for a missing key. A prefix condition would not count for that.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt Bucket.Arn
          # What channels have asked for with /gpu is configuration too.
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [watches, mutes]

  CollectPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Leases, heads and health alerts
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:PutObject]
            Resource:
              - !Sub ${Bucket.Arn}/state/outbox/*
              - !Sub ${Bucket.Arn}/state/damaged/*
          # To tell a provider's first collection from one whose head the table has lost.
          - Effect: Allow
            Action: [s3:GetObject]
            Resource:
              - !Sub ${Bucket.Arn}/catalog/latest.json
              - !Sub ${Bucket.Arn}/catalog/manifests/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [heads, leases, mirrors, outbox, damage]
          - Effect: Allow
            Action: [dynamodb:GetItem]  # which regions have news
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [looks]
          - Effect: Allow
            Action: [dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [leases]
          - Effect: Allow
            Action: [dynamodb:Query]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [heads, diffs, outbox]

  DiffPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What both diff steps need
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # The past is for an alert's trend, and for rebuilding a rule's state.
          - Effect: Allow
            Action: [s3:GetObject]
            Resource:
              - !Sub ${Bucket.Arn}/catalog/*
              - !Sub ${Bucket.Arn}/private/offers/*
              - !Sub ${Bucket.Arn}/private/series/*
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource: !Sub ${Bucket.Arn}/state/alerts/*
          - Effect: Allow
            Action: [s3:PutObject]
            Resource:
              - !Sub ${Bucket.Arn}/state/outbox/*
              - !Sub ${Bucket.Arn}/state/damaged/*
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [heads, diffs, "versions#*", "cursors#*", damage]
          - Effect: Allow
            Action: [dynamodb:GetItem]  # the uptime, after a clock has gone back
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [marks]
          - Effect: Allow
            Action: [dynamodb:PutItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: [diffs, outbox, damage]

  PlanFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Says what a tick has to do
      CodeUri: functions
      Handler: plan.app.handler
      MemorySize: 512
      Timeout: 60
      Environment:
        Variables:
          GPURADAR_TICK_MINUTES: !Ref TickMinutes
      Policies:
        - !Ref ReadConfigPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [heads, diffs, marks, keys, outbox, dead, looks, digests, backfill, capacity]

  CollectAwsFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Collects AWS
      CodeUri: functions
      Handler: collect.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 600
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref CollectPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/offers/aws/*
                - !Sub ${Bucket.Arn}/catalog/terms/aws/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/aws/*
                - !Sub ${Bucket.Arn}/private/capacity/aws.json
                - !Sub ${Bucket.Arn}/catalog/backfill/*
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
              Resource: !Sub ${Bucket.Arn}/state/collect/aws/*
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["versions#aws", "offers#aws", "changes#aws|*"]
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [backfill, capacity]
            # These calls name no resource.
            - Effect: Allow
              Action: [ec2:DescribeSpotPriceHistory, ec2:DescribeInstanceTypes, pricing:GetProducts]
              Resource: "*"
            # For `capacity` entries. They only read: no role can buy or launch.
            - Effect: Allow
              Action:
                - ec2:GetSpotPlacementScores
                - ec2:DescribeCapacityBlockOfferings
                - ec2:DescribeInstanceTypeOfferings
                - servicequotas:GetServiceQuota
                - servicequotas:GetAWSDefaultServiceQuota
              Resource: "*"

  CollectAzureFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Collects Azure
      CodeUri: functions
      Handler: collect.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 900
      Layers: [!Ref CloudSdksLayer]
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref CollectPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/offers/azure/*
                - !Sub ${Bucket.Arn}/catalog/terms/azure/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/azure/*
                - !Sub ${Bucket.Arn}/private/capacity/azure.json
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
              Resource: !Sub ${Bucket.Arn}/state/collect/azure/*
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["versions#azure", "offers#azure", "changes#azure|*"]
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [capacity]
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/azure/*

  CollectGcpFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Collects Google Cloud
      CodeUri: functions
      Handler: collect.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 600
      Layers: [!Ref CloudSdksLayer]
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref CollectPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/offers/gcp/*
                - !Sub ${Bucket.Arn}/catalog/terms/gcp/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/gcp/*
                - !Sub ${Bucket.Arn}/private/capacity/gcp.json
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
              Resource: !Sub ${Bucket.Arn}/state/collect/gcp/*
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["versions#gcp", "offers#gcp", "changes#gcp|*"]
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [capacity]
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/gcp/*

  # Allowed every provider's data and then denied the three above, so that a new cloud needs no change here.
  CollectRestFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Collects any other cloud
      CodeUri: functions
      Handler: collect.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 180
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref CollectPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/offers/*
                - !Sub ${Bucket.Arn}/catalog/terms/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/*
                - !Sub ${Bucket.Arn}/private/offers/*
                - !Sub ${Bucket.Arn}/catalog/backfill/*/*  # AWS's files are not in a folder
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [backfill]
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]  # which clouds are on, for the resellers
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [keys]
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
              Resource: !Sub ${Bucket.Arn}/state/collect/*
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["versions#*", "offers#*", "changes#*"]
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/*
            - Effect: Deny
              Action: ssm:GetParameter
              Resource:
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/aws/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/azure/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/gcp/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/notify/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/slash/*
            - Effect: Deny
              Action: [s3:PutObject, s3:DeleteObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/offers/aws/*
                - !Sub ${Bucket.Arn}/catalog/terms/aws/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/aws/*
                - !Sub ${Bucket.Arn}/catalog/offers/azure/*
                - !Sub ${Bucket.Arn}/catalog/terms/azure/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/azure/*
                - !Sub ${Bucket.Arn}/catalog/offers/gcp/*
                - !Sub ${Bucket.Arn}/catalog/terms/gcp/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/gcp/*
                - !Sub ${Bucket.Arn}/state/collect/aws/*
                - !Sub ${Bucket.Arn}/state/collect/azure/*
                - !Sub ${Bucket.Arn}/state/collect/gcp/*
            - Effect: Deny
              Action: [dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAnyValue:StringLike:
                  dynamodb:LeadingKeys: ["*#aws", "*#aws|*", "*#azure", "*#azure|*", "*#gcp", "*#gcp|*"]

  RecordCrashFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Counts a collection that died as a failure
      CodeUri: functions
      Handler: record_crash.app.handler
      MemorySize: 512
      Timeout: 60
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref CollectPolicy

  DiffPricesFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Queues the alerts that price changes fire
      CodeUri: functions
      Handler: diff_prices.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 600
      Environment:
        Variables:
          GPURADAR_PAGE: !If [IsPublic, !Sub "https://${Distribution.DomainName}", ""]
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref DiffPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["cursors#*#prices"]

  DiffAvailabilityFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Queues the alerts that stock changes fire
      CodeUri: functions
      Handler: diff_availability.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 600
      Environment:
        Variables:
          GPURADAR_PAGE: !If [IsPublic, !Sub "https://${Distribution.DomainName}", ""]
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref DiffPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["cursors#*#availability"]

  NotifyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Delivers alerts
      CodeUri: functions
      Handler: notify.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 360
      Environment:
        Variables:
          GPURADAR_PAGE: !If [IsPublic, !Sub "https://${Distribution.DomainName}", ""]
      Policies:
        - !Ref ReadConfigPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject]
              Resource: !Sub ${Bucket.Arn}/state/outbox/*
            # To see whether a late alert still holds.
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/offers/*
                - !Sub ${Bucket.Arn}/catalog/terms/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/*
                - !Sub ${Bucket.Arn}/private/offers/*
            - Effect: Allow
              Action: [dynamodb:GetItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [heads, marks]
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [outbox]
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [sent, dead, damage]
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["keys#notify", sent]
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/notify/*
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: !GetAtt SlackSecret.Id
            - Effect: Allow
              Action: sns:Publish
              Resource: !Ref AlertTopic
            # For a topic under a customer key. Only SNS can use this, and only for the topics that are allowed here.
            - Effect: Allow
              Action: [kms:GenerateDataKey*, kms:Decrypt]
              Resource: !Sub arn:${AWS::Partition}:kms:*:*:key/*
              Condition:
                StringLike: {kms:ViaService: sns.*.amazonaws.com}
            - Effect: Allow
              Action: events:PutEvents
              Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
            - !If
              - HasDestinationArns
              - Effect: Allow
                Action: [sns:Publish, events:PutEvents]
                Resource: !Split [",", !Ref DestinationArns]
              - !Ref AWS::NoValue

  PublishFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Publishes the catalog
      CodeUri: functions
      Handler: publish.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 300
      Policies:
        - !Ref ReadConfigPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/*
                - !Sub ${Bucket.Arn}/private/offers/*
            - Effect: Allow
              Action: [s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/latest.json
                - !Sub ${Bucket.Arn}/catalog/status.json
                - !Sub ${Bucket.Arn}/catalog/manifests/*
                - !Sub ${Bucket.Arn}/catalog/index/*
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
              Resource:
                - !Sub ${Bucket.Arn}/gpuhunt/*
                - !Sub ${Bucket.Arn}/site/*
                - !Sub ${Bucket.Arn}/state/publish/*
                - !Sub ${Bucket.Arn}/catalog/series/*
                - !Sub ${Bucket.Arn}/catalog/backfill/*
                - !Sub ${Bucket.Arn}/private/series/*
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub ${Bucket.Arn}/state/outbox/*  # with `sent`, the page's recent drops
                - !Sub ${Bucket.Arn}/state/greeting.json
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [heads, marks, sent, diffs, digests]
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [marks, outbox]
            # Setting damage aside, and telling of it.
            - Effect: Allow
              Action: [s3:PutObject]
              Resource:
                - !Sub ${Bucket.Arn}/state/damaged/*
                - !Sub ${Bucket.Arn}/state/outbox/*
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [damage]
            # For `retention.versions` and the sweep: what is still in use, and deleting the rest.
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [diffs, mirrors, "versions#*", "cursors#*", outbox, dead]
            - Effect: Allow
              Action: [s3:DeleteObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/latest.json  # a corrupt one, if no manifest is left to replace it
                - !Sub ${Bucket.Arn}/catalog/index/*
                - !Sub ${Bucket.Arn}/catalog/manifests/*
                - !Sub ${Bucket.Arn}/catalog/offers/*
                - !Sub ${Bucket.Arn}/catalog/terms/*
                - !Sub ${Bucket.Arn}/catalog/interruptions/*
                - !Sub ${Bucket.Arn}/private/offers/*
                - !Sub ${Bucket.Arn}/state/alerts/*
                - !Sub ${Bucket.Arn}/state/collect/*
                - !Sub ${Bucket.Arn}/state/damaged/*
                - !Sub ${Bucket.Arn}/state/outbox/*

  MarketFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Queues the alerts of rules across all clouds, digests and the greeting
      CodeUri: functions
      Handler: market.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 300
      Environment:
        Variables:
          GPURADAR_PAGE: !If [IsPublic, !Sub "https://${Distribution.DomainName}", ""]
      Policies:
        - !Ref ReadConfigPolicy
        - !Ref DiffPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["cursors#market#prices", digests]
            - Effect: Allow
              Action: [s3:GetObject, s3:DeleteObject]
              Resource: !Sub ${Bucket.Arn}/state/greeting.json

  SetupFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Checks the build during a deployment
      CodeUri: functions
      Handler: setup.app.handler
      MemorySize: 512
      Timeout: 60
      Policies:
        - Statement:
            - Effect: Allow
              Action: [s3:PutObject, s3:DeleteObject]
              Resource:
                - !Sub ${Bucket.Arn}/state/stack.json
                - !Sub ${Bucket.Arn}/state/greeting.json
                - !Sub ${Bucket.Arn}/site/404.txt

  Setup:
    Type: AWS::CloudFormation::CustomResource
    Properties:
      ServiceToken: !GetAtt SetupFunction.Arn
      ServiceTimeout: 180
      StackName: !Ref AWS::StackName
      Layer: !Ref CoreLayer  # so that every new build is checked

  StateMachine:
    Type: AWS::Serverless::StateMachine
    # A tick fills the bucket, which a rollback then cannot delete. So first come what an account may refuse: Glue,
    # and CloudFront, which the policy waits for.
    DependsOn: [Setup, BucketPolicy]
    Properties:
      Tags:
        GlueTable: !If [HasGlue, !Ref GlueTable, none]  # DependsOn cannot name a resource that is left out
      DefinitionUri: statemachine/tick.asl.json
      DefinitionSubstitutions:
        Partition: !Ref AWS::Partition
        PlanFunction: !GetAtt PlanFunction.Arn
        CollectAwsFunction: !GetAtt CollectAwsFunction.Arn
        CollectAzureFunction: !GetAtt CollectAzureFunction.Arn
        CollectGcpFunction: !GetAtt CollectGcpFunction.Arn
        CollectRestFunction: !GetAtt CollectRestFunction.Arn
        RecordCrashFunction: !GetAtt RecordCrashFunction.Arn
        DiffPricesFunction: !GetAtt DiffPricesFunction.Arn
        DiffAvailabilityFunction: !GetAtt DiffAvailabilityFunction.Arn
        NotifyFunction: !GetAtt NotifyFunction.Arn
        PublishFunction: !GetAtt PublishFunction.Arn
        MarketFunction: !GetAtt MarketFunction.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource:
                - !GetAtt PlanFunction.Arn
                - !GetAtt CollectAwsFunction.Arn
                - !GetAtt CollectAzureFunction.Arn
                - !GetAtt CollectGcpFunction.Arn
                - !GetAtt CollectRestFunction.Arn
                - !GetAtt RecordCrashFunction.Arn
                - !GetAtt DiffPricesFunction.Arn
                - !GetAtt DiffAvailabilityFunction.Arn
                - !GetAtt NotifyFunction.Arn
                - !GetAtt PublishFunction.Arn
                - !GetAtt MarketFunction.Arn

  WatchFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Looks for news, and starts an execution when there is any or something is due
      CodeUri: functions
      Handler: watch.app.handler
      MemorySize: 384  # it mostly waits, and waiting is billed by the memory
      Timeout: 55
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}  # the next call does the same work
      Environment:
        Variables:
          GPURADAR_TICK_MINUTES: !Ref TickMinutes
          GPURADAR_WATCH_BUDGET: !Ref WatchBudget
          GPURADAR_STATE_MACHINE: !Ref StateMachine
      Events:
        Tick:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-watch  # SAM's default is the same in every stack
            ScheduleExpression: !If [IsWatching, rate(1 minute), !Sub "rate(${TickMinutes} minutes)"]
            State: !Ref Schedule
            Input: "{}"
            RetryPolicy: {MaximumRetryAttempts: 0}
      Policies:
        - !Ref ReadConfigPolicy
        - Statement:
            - Effect: Allow
              Action: states:StartExecution
              Resource: !Ref StateMachine
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/*
                - !Sub ${Bucket.Arn}/private/offers/*
                - !Sub ${Bucket.Arn}/state/alerts/*
                - !Sub ${Bucket.Arn}/state/collect/*
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [heads, diffs, marks, keys, outbox, dead, looks, digests, backfill, capacity, leases, "cursors#*", "versions#*"]
            - Effect: Allow
              Action: [dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [looks]
            - Effect: Allow
              Action: [ec2:DescribeSpotPriceHistory]
              Resource: "*"
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/*
            - Effect: Deny
              Action: ssm:GetParameter
              Resource:
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/aws/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/azure/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/gcp/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/notify/*
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/slash/*

  # Not SetupFunction, which the state machine waits for, and whose role therefore cannot name it.
  StartFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Starts the first collection during a deployment
      CodeUri: functions
      Handler: setup.app.handler
      MemorySize: 512
      Timeout: 120
      Policies:
        - Statement:
            - Effect: Allow
              Action: states:StartExecution
              Resource: !Ref StateMachine

  FirstCollection:
    Type: AWS::CloudFormation::CustomResource
    Condition: IsScheduled
    Properties:
      ServiceToken: !GetAtt StartFunction.Arn
      ServiceTimeout: 180
      StateMachine: !Ref StateMachine

  # The /gpu command

  SlashReceiveFunction:
    Type: AWS::Serverless::Function
    Condition: HasSlashCommand
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Verifies and acknowledges /gpu
      CodeUri: functions
      Handler: slash_receive.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 10
      Environment:
        Variables:
          GPURADAR_SIGNING_PARAMETER: !Sub /gpuradar/${AWS::StackName}/slash/SLACK_SIGNING_SECRET
          GPURADAR_ANSWER_FUNCTION: !GetAtt SlashAnswerFunction.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/slash/SLACK_SIGNING_SECRET
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt SlashAnswerFunction.Arn

  # Not a FunctionUrlConfig, at which a guided deployment stops to ask even while the command is off.
  SlashUrl:
    # checkov:skip=CKV_AWS_258:Slack cannot sign for IAM, so the function checks Slack's own signature
    Type: AWS::Lambda::Url
    Condition: HasSlashUrl
    Properties:
      TargetFunctionArn: !GetAtt SlashReceiveFunction.Arn
      AuthType: NONE

  SlashUrlPermission:
    Type: AWS::Lambda::Permission
    Condition: HasSlashUrl
    DependsOn: SlashUrl  # Lambda refuses two changes to one function at once
    Properties:
      FunctionName: !Ref SlashReceiveFunction
      Action: lambda:InvokeFunctionUrl
      Principal: "*"
      FunctionUrlAuthType: NONE

  SlashInvokePermission:
    Type: AWS::Lambda::Permission
    Condition: HasSlashUrl
    DependsOn: SlashUrlPermission
    Properties:
      FunctionName: !Ref SlashReceiveFunction
      Action: lambda:InvokeFunction
      Principal: "*"
      InvokedViaFunctionUrl: true

  # In place of the URL, in a region that has none. A Target makes the route and the stage, and the events are the same.
  SlashApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: HasSlashApi
    Properties:
      Name: !Sub ${AWS::StackName}-slash
      ProtocolType: HTTP
      Target: !GetAtt SlashReceiveFunction.Arn

  SlashApiPermission:
    Type: AWS::Lambda::Permission
    Condition: HasSlashApi
    Properties:
      FunctionName: !Ref SlashReceiveFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${SlashApi}/*

  SlashAnswerFunction:
    Type: AWS::Serverless::Function
    Condition: HasSlashCommand
    Metadata: {BuildMethod: makefile}
    Properties:
      Description: Carries out and answers /gpu
      CodeUri: functions
      Handler: slash_answer.app.handler
      MemorySize: !Ref FunctionMemory
      Timeout: 90
      # It tells the asker of a failure itself, and a command that acts much later would be a surprise.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 900}
      Policies:
        - !Ref ReadConfigPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject]
              Resource:
                - !Sub ${Bucket.Arn}/catalog/*
                - !Sub ${Bucket.Arn}/private/series/*
                - !Sub ${Bucket.Arn}/private/offers/*
                - !Sub ${Bucket.Arn}/private/capacity/*
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [heads, keys, outbox, dead, commands]
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: [watches, mutes, commands]
            - Effect: Allow
              Action: ssm:GetParameter
              Resource:
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/notify/SLACK_BOT_TOKEN
                - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/gpuradar/${AWS::StackName}/notify/SLACK_CHANNEL

  # Alarms

  AlarmTopic:
    # checkov:skip=CKV_AWS_26:CloudWatch cannot publish to a topic under the aws/sns key, and alarms hold no secret
    Type: AWS::SNS::Topic

  AlarmTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref AlarmTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref AlarmTopic
            Condition:
              StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlarmEmail

  StaleProviderAlarm:
    Type: AWS::CloudWatch::Alarm
    DependsOn: StateMachine
    Properties:
      AlarmDescription: A provider has had no good collection for three intervals, or the ticks have stopped.
      Namespace: gpuradar
      MetricName: Staleness
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      # Three ticks, whatever their length.
      Period: 180
      EvaluationPeriods: !Ref TickMinutes
      Threshold: 3
      TreatMissingData: breaching
      ActionsEnabled: !If [IsScheduled, true, false]
      ComparisonOperator: GreaterThanOrEqualToThreshold
      AlarmActions: [!Ref AlarmTopic]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An alert could not be delivered, and waits as a dead letter.
      Namespace: gpuradar
      MetricName: DeadLetters
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      # Any of the last three ticks. The metric has no value while there is no dead letter.
      Period: 180
      EvaluationPeriods: !Ref TickMinutes
      DatapointsToAlarm: 1
      Threshold: 1
      TreatMissingData: notBreaching
      ComparisonOperator: GreaterThanOrEqualToThreshold
      AlarmActions: [!Ref AlarmTopic]

  FailedExecutionsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An execution failed. The log has the cause, under the execution's name.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref StateMachine}]
      Statistic: Sum
      Period: 3600  # a lasting fault is one alarm, not one for every tick
      EvaluationPeriods: 1
      Threshold: 1
      TreatMissingData: notBreaching
      ComparisonOperator: GreaterThanOrEqualToThreshold
      AlarmActions: [!Ref AlarmTopic]

  HealthDashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardBody: !Sub |
        {"start": "-P7D", "widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms",
            "alarms": ["${StaleProviderAlarm.Arn}", "${DeadLettersAlarm.Arn}", "${FailedExecutionsAlarm.Arn}"]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {"title": "Stalest provider, in intervals",
            "region": "${AWS::Region}", "stat": "Maximum", "period": 900,
            "metrics": [["gpuradar", "Staleness", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {"title": "Dead letters",
            "region": "${AWS::Region}", "stat": "Maximum", "period": 900,
            "metrics": [["gpuradar", "DeadLetters", "service", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {"title": "Executions an hour",
            "region": "${AWS::Region}", "stat": "Sum", "period": 3600,
            "metrics": [["AWS/States", "ExecutionsSucceeded", "StateMachineArn", "${StateMachine}"],
                        ["AWS/States", "ExecutionsFailed", "StateMachineArn", "${StateMachine}"]]}},
          {"type": "metric", "width": 6, "height": 6, "properties": {"title": "Longest collection, in ms",
            "region": "${AWS::Region}", "stat": "Maximum", "period": 3600,
            "metrics": [["AWS/Lambda", "Duration", "FunctionName", "${CollectAwsFunction}", {"label": "AWS"}],
                        ["AWS/Lambda", "Duration", "FunctionName", "${CollectAzureFunction}", {"label": "Azure"}],
                        ["AWS/Lambda", "Duration", "FunctionName", "${CollectGcpFunction}", {"label": "GCP"}],
                        ["AWS/Lambda", "Duration", "FunctionName", "${CollectRestFunction}", {"label": "Others"}]]}},
          {"type": "log", "width": 24, "height": 9, "properties": {"title": "Warnings and errors",
            "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${Logs}' | filter level in ['WARNING', 'ERROR'] | fields @timestamp, run, provider, message, error | sort @timestamp desc | limit 50"}}
        ]}

Outputs:
  Bucket:
    Description: The catalog, for --store s3://BUCKET
    Value: !Ref Bucket
  Table:
    Description: Current accelerator offers, alert state and the outbox
    Value: !Ref Table
  SlackSecret:
    Description: The secret that holds the Slack webhook
    Value: !GetAtt SlackSecret.Id
  ParameterPrefix:
    Description: Other secrets are SecureStrings at PREFIX/SCOPE/VARIABLE
    Value: !Sub /gpuradar/${AWS::StackName}
  StateMachine:
    Description: Start it with {} to collect now
    Value: !Ref StateMachine
  AlertTopic:
    Description: Takes the alerts of an sns destination
    Value: !Ref AlertTopic
  AlarmTopic:
    Description: Takes the alarms about gpuradar itself
    Value: !Ref AlarmTopic
  SlashCommandUrl:
    Condition: HasSlashCommand
    Description: The URL for /gpu in the Slack app's manifest
    Value: !If [HasSlashUrl, !GetAtt SlashUrl.FunctionUrl, !GetAtt SlashApi.ApiEndpoint]
  LogGroup:
    Description: Every function's log
    Value: !Ref Logs
  GlueDatabase:
    Condition: HasGlue
    Description: Has the table `offers`, for Athena
    Value: !Ref GlueDatabase
  GcpRoleName:
    Description: The role to name in Google's workload identity federation
    Value: !Ref CollectGcpFunctionRole
  CatalogUrl:
    Condition: IsPublic
    Description: The web page, and the catalog for --store URL. gpuhunt reads URL/gpuhunt/v3
    Value: !Sub https://${Distribution.DomainName}
  DashboardName:
    Condition: HasDashboard
    Description: The dashboard in CloudWatch
    Value: !Ref HealthDashboard
